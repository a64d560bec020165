"""Draws against an exact distribution, on arrays alone. docs/verdicts.md explains the method.

`evidence` reduces standardised draws to estimates that merge across stages. `discrepancy` asks
whether Monte Carlo error explains them, and `bounds` how large an error they leave open.
"""
