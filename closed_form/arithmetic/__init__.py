"""Matrices that are more precise than float64 and know their own error.

The formulas are written once, against `Matrix`. `Ball` has any precision and suits small
problems; `Double` has about 28 digits at the speed of BLAS and suits large ones.
"""
