"""Check a derivation as it was written: LaTeX in, the wrong line out.

Text to trees:    source, tokens, formulas, rows, chains, lexer, context, grammar, statements
Trees to meaning: survey, vocabulary, reading, assumptions
Meaning to value: world, evaluate, symbols, probability, analysis
Values to steps:  links, compare, occasions, doubts, rulings, choice, blame, mends, evidence, steps
"""

from conjucheck.derivation.check import check_derivation, check_derivation_text
from conjucheck.derivation.result import Definition, DerivationResult, Status, Step

__all__ = [
    "Definition",
    "DerivationResult",
    "Status",
    "Step",
    "check_derivation",
    "check_derivation_text",
]
