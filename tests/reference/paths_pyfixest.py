"""Writes paths_pyfixest.json. Run it from tests/, as `python -m reference.paths_pyfixest`."""

import json
from pathlib import Path

if __name__ == "__main__":  # pytest imports this file too, where pyfixest may be absent
    import pyfixest as pf
    from test_paths_oracles import PANELS, panel

    plain = {"ssc": pf.ssc(k_adj=False, G_adj=False), "demeaner": pf.MapDemeaner(fixef_tol=1e-12)}
    clusters = ["firm", "year", "firm+year"]

    values = {}
    for name, (response, family, effects, weights) in PANELS.items():
        formula, options = f"{response} ~ a + b | {' + '.join(effects)}", plain | {"weights": weights}
        if family == "poisson":
            model = pf.fepois(formula, panel(), iwls_tol=1e-13, **options)
        else:
            model = pf.feols(formula, panel(), **options)
        values[name] = {"estimate": model.coef().tolist(), "rows": model.vcov("hetero").se().tolist()}
        values[name] |= {own: model.vcov({"CRV1": own}).se().tolist() for own in clusters}
    Path(__file__).with_suffix(".json").write_text(json.dumps(values, indent=1) + "\n", "utf-8")
