"""# Screening gene expression

Which genes go with an outcome, beyond what the clinical record already tells? The first data are 70
genes in breast tumours from the Netherlands Cancer Institute (van de Vijver et al., 2002). The second
are a whole microarray of lymphomas (Rosenwald et al., 2002). Both come through the SurvSet package.
"""

from SurvSet.data import SurvLoader

import posi_toolkit as pt


def load(name):
    table = SurvLoader().load_dataset(name)["df"].drop(columns="pid")
    return table.rename(columns=lambda column: column.removeprefix("num_").removeprefix("fac_"))


tumours = load("nki70")
clinical = ["Age", "Diam", "N", "Grade"]
genes = tumours.drop(columns=["time", "event", "ER", *clinical])

# ## A binary outcome: the whole job
#
# Each gene gets a logistic model of oestrogen receptor status, with the clinical covariates beside it.

hits = pt.screen(genes, tumours.ER, family="binomial", adjust=tumours[clinical], rng=0)
print(hits.summary())
print(hits.selected(alpha=0.05))
hits.plot()

# The chance that any selected gene is a false one is at most 5%. The intervals hold for all genes at
# once, so those of the winners need no further correction. An interval leaves out zero exactly when its
# gene is selected: in a small sample, the bound on that side comes from the test.
#
# ## Survival
#
# Only the response and the family change. We ask whether any gene adds to the clinical covariates.

survival = pt.Surv(tumours.time, tumours.event)
hits = pt.screen(genes, survival, family="cox", adjust=tumours[[*clinical, "ER"]], rng=0)
print(f"Global p-value {hits.global_p_value:.3f}; selected {hits.selected()}")

# ## Thousands of genes, and milder error rates

lymphomas = load("DLBCL")
survival = pt.Surv(lymphomas.time, lymphomas.event)
hits = pt.screen(lymphomas.drop(columns=["time", "event"]), survival, family="cox", rng=0)
hits.plot()

# A list for follow-up can afford a few false entries. The same screen gives each of these rules.

print("Any false gene, chance 5%:        ", len(hits.selected()))
print("Five or more false, chance 5%:    ", len(hits.selected(k=5)))
print("Over 20% of them false, chance 5%:", len(hits.selected(fdp=0.2)))
print("False discovery rate 5%:          ", len(hits.selected(fdr=True)))

# Do not now run `posi` on the selected genes with the same patients: its intervals would not allow for
# the screen. [Many features, one model](high_dimensional.md) shows two valid routes.
