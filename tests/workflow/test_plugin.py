import textwrap

import numpy as np
import pytest
from scipy import stats
from workflow.test_pins import COIN

import bayeslab as bl


def test_each_spec_is_a_test_and_a_failure_prints_its_table(pytester):
    pytester.makefile(
        ".yaml",
        good=COIN + "expect: {theta: {mean: 0.625}}",
        drifted=COIN + "expect: {theta: {mean: 0.7}}",
        broken=COIN.replace("Beta", "Betta"),
        settings="language: python",
    )
    run = pytester.runpytest_subprocess("--bayeslab")
    run.assert_outcomes(passed=1, failed=2)
    run.stdout.fnmatch_lines(["*Did you mean 'Beta'*", "MISSED 1 pinned*", "theta*0.7*0.625*"])


def test_specs_are_known_by_their_keys_in_any_layout(pytester):
    specs = {
        "indented": textwrap.indent(COIN, "    "),
        "flow": '{"title": "T", "parameters": {"p": "Beta(1, 1)"}}',
        "network": "network: {parents: {a: []}}",
        "unparsable": COIN + "labels: [",
    }
    others = {
        "azure-pipelines": "parameters:\n- name: image\nsteps:\n- script: make",
        "template": "parameters: {condition: succeeded()}\njobs: []",
        "netplan": "network: {version: 2}",
        "nested": "status:\n  observed: 3",
        "pins": "theta: {mean: 0.5}",
    }
    for name, text in (specs | others).items():
        (pytester.path / f"{name}.yml").write_text(text)
    items, _ = pytester.inline_genitems("--bayeslab")
    assert {item.path.stem for item in items} == set(specs)


def test_without_the_flag_it_collects_and_imports_nothing(pytester):
    pytester.makefile(".yaml", good=COIN)
    pytester.makepyfile("""
        import sys

        def test_it():
            ours = {name for name in sys.modules if name.startswith("bayeslab")}
            assert ours == {"bayeslab", "bayeslab.pytest_plugin"}
    """)
    pytester.runpytest_subprocess().assert_outcomes(passed=1)


def beta_draws(alpha, beta, length=1000):
    return {"theta": np.random.default_rng(1).beta(alpha, beta, (4, length))}


def test_assert_agrees(write):
    posterior = bl.load(write(COIN)).fit()
    assert bl.testing.assert_agrees(posterior, beta_draws(5, 3)).verdict == "agree"
    with pytest.raises(AssertionError, match=r"(?s)theta .*DISAGREE"):
        bl.testing.assert_agrees(posterior, beta_draws(5, 4))
    with pytest.raises(AssertionError, match="INCONCLUSIVE"):
        bl.testing.assert_agrees(posterior, beta_draws(5, 3, length=20))


def test_assert_moments():
    expected = {"theta": {"mean": stats.beta(5, 3).mean(), "sd": stats.beta(5, 3).std()}}
    bl.testing.assert_moments(beta_draws(5, 3), expected)
    with pytest.raises(AssertionError, match=r"theta +mean +0\.625"):
        bl.testing.assert_moments(beta_draws(5, 4), expected)
    with pytest.raises(AssertionError, match="inconclusive"):
        bl.testing.assert_moments(beta_draws(5, 3, length=20), expected)
