"""Check a derivation as it was written: LaTeX in, the wrong line out.

Text to trees:    source, tokens, formulas, chains, lexer, grammar, statements
Trees to meaning: vocabulary, reading, assumptions
Meaning to value: world, evaluate, symbols, probability, analysis
Values to steps:  links, compare, occasions, rulings, blame, mends, evidence, steps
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
