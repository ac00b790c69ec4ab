"""`linear()` with categorical terms and interactions, against a design matrix made by pandas."""

import numpy as np
import pandas as pd
import pytest
from reference.oracles import assert_figures, figures, fit
from scipy import stats

import bayeslab as bl

MEAN = "linear(c, 1, x, site, x * site, site * shift)"
NONE = np.nan


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(3)
    site = rng.choice(["east", "north", "south"], 40, p=[0.2, 0.5, 0.3])
    rows = pd.DataFrame({"site": site, "shift": rng.choice(["day", "night"], 40)})
    return rows.assign(
        x=rng.normal(3, 2, 40), y=lambda d: d.x * (site == "south") + rng.normal(size=40)
    )


@pytest.fixture(scope="module")
def design(rows):
    sites = pd.get_dummies(rows.site, "site", "=", drop_first=True, dtype=float)
    by_x = sites.mul(rows.x, axis=0).add_prefix("x:")
    by_night = sites.mul(rows["shift"] == "night", axis=0).add_suffix(":shift=night")
    return pd.concat([pd.DataFrame({"Intercept": 1.0, "x": rows.x}), sites, by_x, by_night], axis=1)


def test_every_coefficient_and_the_evidence(rows, design):
    mu, kappa, alpha, beta = np.linspace(-1, 1, 8), np.geomspace(0.1, 3, 8), 2.5, 1.5
    prior = f"NormalInverseGamma({mu.tolist()}, {kappa.tolist()}, {alpha}, {beta})"
    posterior = fit({"c, v": prior}, {"y": f"Normal({MEAN}, variance=v)"}, rows)
    # Coefficients and rows are jointly Student t, so condition the one on the other.
    x, gap = design.to_numpy(), rows.y.to_numpy() - design.to_numpy() @ mu
    among_rows = np.eye(40) + x / kappa @ x.T
    gain = np.linalg.solve(among_rows, x / kappa).T
    freedom, squares = 2 * alpha + 40, 2 * beta + gap @ np.linalg.solve(among_rows, gap)
    scales = np.sqrt(squares / freedom * (1 - np.diag(gain @ x)) / kappa)
    best, residual, *_ = np.linalg.lstsq(x, rows.y)
    summary = posterior.summary()
    assert list(summary.index) == [*(f"c[{term}]" for term in design), "v"]
    for term, mean, scale, ml in zip(design, mu + gain @ gap, scales, best, strict=True):
        expected = figures(stats.t(freedom, mean, scale)) | {"ml": ml, "map": mean}
        assert_figures(summary.loc[f"c[{term}]"], expected, 1e-9)
    assert summary.loc["v", "ml"] == pytest.approx(residual[0] / 40)
    evidence = stats.multivariate_t.logpdf(gap, shape=among_rows * beta / alpha, df=2 * alpha)
    assert posterior.log_evidence == pytest.approx(evidence, rel=1e-10)


def test_declared_states_set_the_baseline_and_make_numbers_categorical(rows):
    data, states = (
        rows.assign(site=rows.site.map(len) + (rows.site == "south")),
        {"site": [6, 4, 5]},
    )
    observed = {"y": "Normal(linear(c, 1, site), 1)"}
    ml, means = (
        fit({"c": "Normal(0, 5)"}, observed, data, states=states).summary().ml,
        data.groupby("site").y.mean(),
    )
    expected = {"c[Intercept]": means[6]} | {f"c[site={k}]": means[k] - means[6] for k in (4, 5)}
    assert ml.to_dict() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("parameters", "spread"),
    [({"c, v": "NormalInverseGamma(0, 1, 2, 1)"}, "variance=v"), ({"c": "Normal(0, 1)"}, "1")],
)
def test_collinear_terms_have_a_posterior_but_no_maximum_likelihood(rows, parameters, spread):
    observed = {"y": f"Normal(linear(c, 1, x, twice), {spread})"}
    summary = fit(parameters, observed, rows.assign(twice=2 * rows.x)).summary()
    assert summary["mean"].notna().all()
    expected = [np.polyfit(rows.x, rows.y, 1)[1], NONE, NONE]
    assert list(summary.ml[:3]) == pytest.approx(expected, nan_ok=True)


def test_one_slip_does_not_turn_a_numeric_term_into_labels():
    spec = {"parameters": {"b": "Normal(0, 1)"}, "observed": {"y": "Normal(linear(b, 1, x), 1)"}}
    with pytest.raises(bl.DataError, match="row 6, column 'x': '6O' is not a number"):
        bl.load(spec).fit({"y": range(6), "x": [10, 20, 30, 40, 50, "6O"]})
