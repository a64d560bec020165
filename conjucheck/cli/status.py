from enum import IntEnum


class Status(IntEnum):
    """The exit status."""

    PASS = 0
    FAIL = 1
    BAD_INPUT = 2
    INCONCLUSIVE = 3
    INTERNAL_ERROR = 4
    INTERRUPTED = 130  # what a shell reports for Ctrl-C
