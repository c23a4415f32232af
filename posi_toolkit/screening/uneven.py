"""Fewer degrees of freedom for an interaction whose variance rests on its noisiest rows."""

import numpy as np

from ..arrays import ratio
from ..engine import Fits
from ..models import Sample

_POWER = 1.5  # docs/calibration.md states the rule


def for_uneven_noise(fits: Fits, sample: Sample) -> Fits:
    """Lower the effective rows where the sandwich exceeds the pooled variance.

    An interaction compares a slope between groups. If the smaller is also the noisier, the design alone
    overstates how many rows carry the variance.
    """
    if sample.clusters is not None:  # the ratio is then a design effect
        return fits
    excess = np.fmax(ratio(fits.hc3, fits.dispersion * fits.pooled), 1.0)
    return fits._replace(effective_units=fits.effective_units / excess**_POWER)
