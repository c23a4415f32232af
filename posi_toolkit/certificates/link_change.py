"""How much a nonlinear link, and the loss's curvature, can change when a predictor moves."""

import numpy as np

from ..arrays import Floats
from ..losses import NonlinearLeastSquares


class LinkChange:
    """Bounds the change in l'' = g'^2 + (g - y) g'' for least squares through a link g."""

    def __init__(self, family: NonlinearLeastSquares, eta: Floats, y: Floats) -> None:
        self.constants, self.exponent = family.lipschitz or (np.inf,) * 3, family.holder_exponent
        self.mean, slope, bend = family.link(eta)
        self.residual, self.slope, self.bend = np.abs(self.mean - y), np.abs(slope), np.abs(bend)

    def of_mean(self, reach: Floats) -> Floats:
        """The most that g moves. Taylor's bound serves where g has no global Lipschitz constant."""
        return reach * np.minimum(self.constants[0], self.slope + self.constants[1] * reach / 2)

    def of_curvature(self, reach: Floats) -> Floats:
        """The most that l'' moves."""
        in_slope, in_bend = self.constants[1] * reach, self.constants[2] * reach**self.exponent
        return (
            in_slope * (2 * self.slope + in_slope)
            + self.residual * in_bend
            + self.of_mean(reach) * (self.bend + in_bend)
        )
