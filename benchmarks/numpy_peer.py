"""The same bootstraps in batched double-precision NumPy: the quickest alternative that we know of.

Each function returns the maxima over slopes of the HC0-standardised draws. `G` is rows by draws.
"""

import itertools

import numpy as np


def batches(p, largest, count):
    """Index arrays of equally large subsets of range(p)."""
    for size in range(1, largest + 1):
        subsets = np.array(list(itertools.combinations(range(p), size)))
        yield from np.array_split(subsets, -(-len(subsets) // count))


def largest_draws(influences, G):
    influences *= np.vecdot(influences, influences)[:, None] ** -0.5
    draws = influences @ G
    return np.abs(draws, out=draws).max(axis=0)


def linear_subsets(X, y, largest, G):
    """Few columns go through their products with each other; many go through the rows."""
    Z = np.vstack([X.T, y])
    Z -= Z.mean(axis=1, keepdims=True)
    gram, p, found = Z @ Z.T, len(Z) - 1, []
    if by_products := p < 25:
        upper = np.triu_indices(p + 1)
        products, place = Z[upper[0]] * Z[upper[1]], np.zeros((p + 1, p + 1), int)
        place[upper] = place.T[upper] = range(len(products))
        fourth = (products @ products.T) * (2.0 - (upper[0] == upper[1]))[:, None]
        perturbed = (products @ G)[place[:, :p]].reshape(p + 1, -1)
    for subset in batches(p, largest, 32 if by_products else 128):
        each, block = np.arange(len(subset))[:, None], (subset[:, :, None], subset[:, None, :])
        bread, recipe = np.linalg.inv(gram[block]), np.tile(np.eye(p + 1)[p], (len(subset), 1))
        recipe[each, subset] = -np.vecdot(bread, gram[p][subset][:, None])
        if not by_products:
            influences = bread @ Z[subset]
            influences *= (recipe @ Z)[:, None]
            found.append(largest_draws(influences.reshape(-1, len(y)), G))
            continue
        meat = ((recipe[:, upper[0]] * recipe[:, upper[1]]) @ fourth)[each[..., None], place[block]]
        bread /= np.sqrt(np.vecdot(bread @ meat, bread))[..., None]
        draws = bread @ (recipe @ perturbed).reshape(len(subset), p, -1)[each, subset]
        found.append(np.maximum(draws.max(axis=(0, 1)), -draws.min(axis=(0, 1))))
    return np.max(found, axis=0)


def newton(derivatives, coef):
    """`derivatives` gives a batch's residuals, gradients and Hessians."""
    while True:
        residuals, gradients, hessians = derivatives(coef)
        steps = np.linalg.solve(hessians, gradients[..., None])[..., 0]
        coef = coef + steps
        if np.abs(steps).max() < 1e-8:
            return coef, residuals, np.linalg.inv(hessians)


def logistic_fits(designs, y):
    def derivatives(coef):
        chance = 1 / (1 + np.exp(-coef[:, None] @ designs))
        residuals = y - chance
        return residuals, np.vecdot(designs, residuals), (designs * (chance - chance**2)) @ designs.mT

    return newton(derivatives, np.zeros(designs.shape[:2]))


def logistic_subsets(X, y, largest, G):
    columns, found = np.vstack([X.T, np.ones(len(y))]), []
    for subset in batches(X.shape[1], largest, 32):
        designs = columns[np.c_[subset, np.full(len(subset), -1)]]
        _, residuals, bread = logistic_fits(designs, y)
        found.append(largest_draws(((bread[:, :-1] @ designs) * residuals).reshape(-1, len(y)), G))
    return np.max(found, axis=0)


def linear_screen(X, y, G):
    y, found = y - y.mean(), []
    for features in np.array_split(X.T, -(-X.shape[1] // 512)):
        centred = features - features.mean(axis=1, keepdims=True)
        fitted = (centred @ y / np.vecdot(centred, centred))[:, None] * centred
        found.append(largest_draws(centred * (y - fitted), G))
    return np.max(found, axis=0)


def logistic_screen(X, y, adjust, G):
    shared = np.vstack([np.ones(len(y)), adjust.T])
    q, found = len(shared), []
    start, squares = (
        logistic_fits(shared[None], y)[0],
        np.einsum("ai,bi->iab", shared, shared).reshape(len(y), -1),
    )
    for features in np.array_split(X.T, -(-X.shape[1] // 128)):

        def derivatives(coef, features=features):
            chance = 1 / (1 + np.exp(-coef[:, :q] @ shared - coef[:, q:] * features))
            residuals, curve, hessians = y - chance, chance - chance**2, np.empty((len(coef), q + 1, q + 1))
            hessians[:, :q, :q] = (curve @ squares).reshape(-1, q, q)
            curve *= features
            hessians[:, q] = hessians[:, :, q] = np.c_[curve @ shared.T, np.vecdot(curve, features)]
            return residuals, np.c_[residuals @ shared.T, np.vecdot(residuals, features)], hessians

        _, residuals, bread = newton(derivatives, np.repeat(np.c_[start, 0], len(features), axis=0))
        found.append(largest_draws((bread[:, q, :q] @ shared + bread[:, q, q:] * features) * residuals, G))
    return np.max(found, axis=0)
