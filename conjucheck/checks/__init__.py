"""Checks of samplers, models and functions, and one catalogue of known mistakes."""
