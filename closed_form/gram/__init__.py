"""From N rows to the (D + 1) x (D + 1) matrix [Phi t]' B [Phi t], with B the rows' precisions.

It is all that a posterior needs, and the only work that grows with N. There are three ways to get
it, from quick to unlimited, and each reports its own error: `rounded`, `sliced` and `rowwise`.
"""
