"""The tolerances that several files share. One that a single file needs is named at its top."""

# Floors that only keep a divisor or a logarithm's argument from zero.
TINY = 1e-300
TINY_ROOT = 1e-100  # where the quotient is then squared
TINY_SINGLE = 1e-30  # in single precision

# What counts as singular: a squared sine, or an eigenvalue at unit diagonal. Rounding alone reaches 1e-14.
ALIASED = 1e-11  # in a fit: a column within an angle of 3e-6 of the span of the others
FAINT = 1e-10  # in a projection or a proof, which need a digit more than the fit does
SPANNED = 1e-12  # in a covariance of contrasts, where the fit has already flagged what is aliased

LEAST_ROOM = 1e-6  # the least that 1 - leverage is taken to be: single precision tells no less from 0

# 1 - 0.95 is not 0.05 in binary, nor is a count of draws times a level quite whole.
LEVEL_SLACK = 1e-12
ORDER_SLACK = 1e-9
