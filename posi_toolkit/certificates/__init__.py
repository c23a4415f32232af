"""Deterministic bounds on a root, from the objective near one point. They hold, or they decline.

The arithmetic runs into infinities and NaN on hopeless problems, by design: every test is written
so that a NaN fails it. Entry points therefore silence NumPy's floating-point warnings.
"""
