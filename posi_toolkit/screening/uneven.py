"""Fewer degrees of freedom for an interaction whose variance rests on its noisiest rows."""

import numpy as np

from ..arrays import ratio
from ..engine import Fits
from ..models import Sample


def for_uneven_noise(fits: Fits, sample: Sample) -> Fits:
    """Divide the effective rows by the ratio of the sandwich to the pooled variance, where that is above 1.

    An interaction compares a slope between groups. If the smaller is also the noisier, the design alone
    overstates how many rows carry the variance.
    """
    if sample.clusters is not None:  # the ratio is then a design effect
        return fits
    return fits._replace(
        effective_units=fits.effective_units / np.fmax(ratio(fits.hc3, fits.dispersion * fits.pooled), 1.0)
    )
