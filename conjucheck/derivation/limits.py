"""Limits on what is read, all far above real use."""

MAX_FILE_BYTES = 50_000_000  # a notebook is mostly images
MAX_CHARACTERS = 500_000  # of LaTeX, text or Markdown cells
MAX_MACRO_TOKENS = 50_000  # from all macros together, and ten more for each token of the source
MAX_MACRO_DEPTH = 100
MAX_NESTING = 40  # of braces and brackets
MAX_SIDE_TOKENS = 5_000  # on one side of a relation
MAX_OPERATIONS = 40_000  # to evaluate one side once
