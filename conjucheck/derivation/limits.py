"""Limits on what is read, all far above real use."""

MAX_FILE_BYTES = 50_000_000  # a notebook is mostly images
MAX_CHARACTERS = 500_000  # of LaTeX, text or Markdown cells
MAX_MACRO_TOKENS = 1_000_000  # produced by all of a document's macros together
MAX_MACRO_DEPTH = 100
MAX_NESTING = 40  # of braces and brackets
MAX_SIDE_TOKENS = 5_000  # on one side of a relation
MAX_OPERATIONS = 200_000  # to evaluate one side once
