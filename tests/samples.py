"""A simulated study with every kind of response, for the tests of selection and reporting."""

import numpy as np
import pandas as pd

TERMS = ["a", "b", "c", "d", "e", "site"]
RIGHT = " + ".join(TERMS)
RESPONSES = {
    "gaussian": "y",
    "binomial": "ill",
    "poisson": "visits",
    "gamma": "cost",
    "cox": "Surv(time, died)",
}


def trial(n=160, seed=1):
    rng = np.random.RandomState(seed)  # its stream is frozen, so values from R stay valid
    table = pd.DataFrame(rng.normal(size=(n, 5)), columns=list("abcde"))
    table["c"] = table.a + table.b + 0.7 * table.c  # a proxy, which misleads a forward search
    table["site"] = rng.choice(["east", "north", "west"], n)
    eta = 0.4 * (table.a + table.b) + 0.17 * table.d + 0.35 * (table.site == "west")
    table["y"] = eta + rng.normal(size=n)
    table["ill"] = (2 * eta + rng.logistic(size=n) > 0).astype(int)
    table["visits"] = rng.poisson(np.exp(eta))
    table["cost"] = rng.gamma(2, np.exp(eta))
    table["time"] = np.ceil(20 * rng.exponential(np.exp(-eta)))
    table["died"] = (rng.uniform(size=n) < 0.7).astype(int)
    table["ward"] = rng.randint(20, size=n)
    return table
