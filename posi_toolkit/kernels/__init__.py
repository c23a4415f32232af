"""Numba code only: no tables, no validation, and no allocation."""
