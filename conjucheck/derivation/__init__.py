"""Check a derivation as it was written: LaTeX in, the wrong line out."""

from conjucheck.derivation.result import Definition, DerivationResult, Status, Step

__all__ = ["Definition", "DerivationResult", "Status", "Step"]
