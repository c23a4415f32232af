"""# Many features, one model

With thousands of genes and a few hundred patients, no one can fit every subset. The data are lymphoma
patients on chemotherapy (Lenz et al., 2008), through the SurvSet package.
"""

import numpy as np
from SurvSet.data import SurvLoader

import posi_toolkit as pt

patients = SurvLoader().load_dataset("chop")["df"]
genes = patients.filter(regex=r"^num_\d").rename(columns=lambda name: name.removeprefix("num_"))
survival = pt.Surv(patients.time, patients.event)

# ## Screen on one half, infer on the other
#
# `split_posi` keeps the strongest genes of a random half of the patients. The other half has had no say
# in that, so `posi` on it is valid, and covers any further choice among the kept genes.

result = pt.split_posi(genes, survival, family="cox", keep=8, rng=0)
chosen = result.select("aic")
print(result.summary(chosen))
result.plot(chosen)

# Another split gives other genes, and other targets. Fix `rng` before looking: the intervals do not allow
# for a choice among splits.
#
# ## Why not use all the rows twice?
#
# Shuffle the outcomes, so that no gene matters. Screening and then running `posi` on the same patients
# is **not valid**, and finds effects all the same. The split is not fooled.

order = np.random.default_rng(0).permutation(len(patients))
noise = pt.Surv(patients.time.to_numpy()[order], patients.event.to_numpy()[order])

survivors = pt.screen(genes, noise, family="cox", n_resamples=0).to_frame().p_value.nsmallest(8).index
invalid = pt.posi(genes[survivors], noise, family="cox", rng=0)
valid = pt.split_posi(genes, noise, family="cox", keep=8, rng=0)
print(f"Smallest adjusted p-value, same rows: {invalid.to_frame().p_adjusted.min():.3f}")
print(f"Smallest adjusted p-value, split:     {valid.to_frame().p_adjusted.min():.3f}")

# ## Or cover every small model
#
# `max_size=2` keeps all the patients, and covers every gene and every pair. To keep this page quick we
# first take the most variable genes. That filter never sees the outcome, unlike a screen. Among so
# many genes some third one nearly always lowers the BIC, and `select` warns that it could not add it.

variable = genes[genes.var().nlargest(300).index]
pairs = pt.posi(variable, survival, family="cox", max_size=2, rng=0, progress=False)
print(pairs.summary(pairs.select("bic")))
