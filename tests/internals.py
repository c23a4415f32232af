"""What the tests reach inside the package for, in one place."""

import numpy as np

from posi_toolkit.data import Inputs, read_study
from posi_toolkit.inference import Multipliers, cross_products
from posi_toolkit.models import Listing, allowing
from posi_toolkit.runtime import Runner
from posi_toolkit.screening import Screening
from posi_toolkit.sweep.bootstrap import Bootstrap
from posi_toolkit.sweep.reducers import Max, Total
from posi_toolkit.sweep.sweep import sweep


def build_design(X, y=None, data=None, **options):
    return read_study(Inputs(X, y, data, **options)).design()


def listing(design, **rules):
    return Listing(allowing(design, **rules))


def collection_of(result):
    return result._collections[0]


def permutation_of(screen):
    return Screening.of(collection_of(screen), screen._plan).permutation


def objective_of(fit):
    return fit._model.objective


def value_of(objective, coef):
    return objective.values(np.array([coef], float))[0]


def bootstrap(result, by_products, kind=Bootstrap, n_draws=None):
    """The maxima by group and the statuses' counts, with cross-products or without, whichever would pay."""
    collection, runner = collection_of(result), Runner(1)
    [multipliers] = Multipliers.of([collection.design.sample], result._seed, n_draws or result.n_resamples)
    products = None
    if by_products:
        products = cross_products(collection.reduced, collection.nuisance, multipliers, runner)
    return sweep([kind(collection, multipliers, products)], [Max(collection.width + 1), Total()], runner)
