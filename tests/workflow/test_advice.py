import pytest

import bayeslab as bl
from bayeslab.agreement.significance import SAME_MODEL
from bayeslab.common.settings import Settings
from bayeslab.report.notes import verdict_notes
from bayeslab.workflow.advice import advised


@pytest.fixture(scope="module")
def faulted(models):
    """Draws that miss the neck of the funnel, and in which mu is too high."""
    posterior = bl.load(models / "eight_schools.yaml").fit()
    exact = posterior.sample(1000, chains=4).posterior
    draws = {name: exact[name].to_numpy() for name in ("mu", "tau", "theta")}
    return posterior.check(draws | {"mu": draws["mu"] + 2, "tau": draws["tau"] + 0.5})


def words(judgement):
    return " ".join([judgement.sentence, *(finding.sentence for finding in judgement.findings)])


@pytest.mark.parametrize(
    ("settings", "option"),
    [
        (Settings(parametrisation="centred"), "--parametrisation non-centred"),
        (Settings(parametrisation="non-centred"), "--parametrisation centred"),
        (Settings(sampler="pymc"), "--sampler nutpie"),
    ],
)
def test_our_own_draws_get_the_option_that_mends_them(faulted, settings, option):
    judgement = advised(faulted.judgement, faulted.fit.spec, settings)
    assert option in judgement.sentence
    for advice in (SAME_MODEL, "take smaller steps"):
        assert advice in words(faulted.judgement)
        assert advice not in words(judgement)


def test_the_model_is_doubted_only_if_its_density_differs(faulted):
    assert SAME_MODEL not in words(advised(faulted.judgement, None, Settings()))
    overruled = faulted.judgement.overruled("The densities differ.")
    assert advised(overruled, faulted.fit.spec, Settings()) is overruled


def test_mixed_verdicts_are_explained_in_the_terminal_and_on_the_page(faulted):
    note = verdict_notes(faulted)[0]
    assert "Monte Carlo error" in note
    assert note in " ".join(str(faulted).split())
    assert note in faulted._repr_html_()
