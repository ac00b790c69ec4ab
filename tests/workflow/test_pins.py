import shutil

import pytest
from scipy import stats

import bayeslab as bl

COIN = """\
# A comment at the top.
data: {toss: [1, 1, 1, 0]}   # and one beside
parameters:
  theta: Beta(2, 2)
observed:
  toss: Bernoulli(theta)
"""
MEAN, SD = 5 / 8, (5 * 3 / 8**2 / 9) ** 0.5


def pins(path):
    return bl.load(path).spec.document.pins()


def test_pin_appends_the_moments_and_changes_nothing_else(cli, write):
    spec = write(COIN)
    assert cli("pin", spec).status == 0
    assert spec.read_text().startswith(COIN)
    pin = pins(spec)["theta"]
    assert (pin.mean, pin.sd) == pytest.approx((MEAN, SD), abs=1e-8)
    assert cli("fit", spec).status == 0


def test_a_miss_is_exit_1_until_it_is_pinned_again(cli, write):
    spec = write(
        COIN + "expect:\n  # why\n  theta: {mean: 0.6, tolerance: 0.01}  # kept\ntitle: T\n"
    )
    missed = cli("fit", spec)
    assert missed.status == 1
    assert "0.625" in missed.out.partition("MISSED")[2]
    cli("pin", spec)
    assert spec.read_text().endswith(
        "expect:\n  # why\n  theta: {mean: 0.625, tolerance: 0.01}  # kept\ntitle: T\n"
    )
    assert cli("fit", spec).status == 0


@pytest.mark.parametrize(
    "section",
    [
        "expect:\n",
        "expect: {theta: {mean: 0.1}}\n",
        "expect:\n  theta:\n    mean: 0.1   # inner\n    sd: 0.2\n",
    ],
)
def test_any_layout_of_old_pins_is_replaced(cli, write, section):
    spec = write(section + COIN)
    assert cli("pin", spec).status == 0
    assert list(pins(spec)) == ["theta"]
    assert pins(spec)["theta"].mean == MEAN
    assert spec.read_text().endswith(COIN)
    assert ("# inner" in spec.read_text()) == ("# inner" in section)


def test_windows_line_ends_and_other_scripts_are_kept(cli, tmp_path):
    spec = tmp_path / "coin.yaml"
    spec.write_text(
        f"title: Münze 🪙\n{COIN}expect:\n  theta: {{mean: 0}}\n", "utf-8-sig", newline="\r\n"
    )
    before = spec.read_bytes()
    cli("pin", spec)
    assert spec.read_bytes() == before.replace(b"mean: 0", b"mean: 0.625, tolerance: 1e-06")


def test_pins_in_a_file_of_their_own(cli, write):
    spec = write(COIN + "expect: pins.yaml\n")
    cli("pin", spec)
    assert spec.read_text() == COIN + "expect: pins.yaml\n"
    assert pins(spec)["theta"].mean == MEAN
    spec.write_text(spec.read_text().replace("Beta(2, 2)", "Beta(1, 1)"))
    assert cli("pin", spec).status == 0
    assert pins(spec)["theta"].mean == pytest.approx(4 / 6)
    assert spec.with_name("pins.yaml").read_text().count("#") == 1


def test_the_pin_of_a_vanished_entry_goes_only_with_overwrite(cli, write):
    text = COIN + "expect:\n  gone: {mean: 0.1}\n"
    spec = write(text)
    refused = cli("pin", spec)
    assert (refused.status, spec.read_text()) == (2, text)
    assert "the pins of gone" in refused.err
    assert cli("pin", spec, "--overwrite").status == 0
    assert list(pins(spec)) == ["theta"]


@pytest.mark.parametrize("name", ["theta", "q"])
@pytest.mark.parametrize("is_by_hand", [False, True])
def test_a_second_spec_leaves_shared_pins_alone(cli, write, name, is_by_hand):
    text = COIN + "expect: pins.yaml\n"
    first = write(text, "first.yaml")
    second = write(text.replace("(2, 2)", "(1, 9)").replace("theta", name), "second.yaml")
    write("theta: {mean: 0.625}\n", "pins.yaml") if is_by_hand else cli("pin", first)
    refused = cli("pin", second)
    assert refused.status == 2
    assert "the pins of first.yaml" in refused.err
    assert cli("fit", first).status == 0
    assert cli("pin", second, "--overwrite").status == 0
    assert pins(second)[name].mean == pytest.approx(4 / 14)


def test_a_renamed_spec_keeps_its_file_of_pins(cli, write):
    spec = write(COIN + "expect: pins.yaml\n")
    cli("pin", spec)
    spec.unlink()
    assert (
        cli("pin", write(COIN.replace("2, 2", "1, 1") + "expect: pins.yaml", "b.yaml")).status == 0
    )


@pytest.mark.parametrize(("sds", "is_missed"), [(0.009, False), (0.011, True), (-2.7, True)])
def test_a_small_figure_holds_to_a_hundredth_of_its_sd(sds, is_missed):
    exact = stats.beta(1.0 + 8, 1 + 1e7 - 8)
    spec = {
        "data": {"k": [8]},
        "parameters": {"p": "Beta(1, 1)"},
        "observed": {"k": "Binomial(10000000, p)"},
        "expect": {"p": {"mean": exact.mean() + sds * exact.std()}},
    }
    assert bool(bl.load(spec).fit().misses) == is_missed


@pytest.mark.parametrize(("errors", "is_missed"), [(4, False), (6, True)])
def test_a_figure_from_draws_holds_to_five_times_its_error(errors, is_missed):
    spec = {"parameters": dict.fromkeys("abc", "Beta(2, 2)"), "derived": {"d": "a * b * c"}}
    row = bl.load(spec).fit().summary().loc["d"]
    spec["expect"] = {"d": {"mean": row["mean"] + errors * row["mcse"]}}
    assert bool(bl.load(spec).fit().misses) == is_missed


def test_pins_are_skipped_only_when_the_data_or_a_constant_differs(cli, write, monkeypatch):
    monkeypatch.chdir(write("toss\n1\n", "own.csv").parent)
    spec = write("""
        data: own.csv
        constants: {a: 2}
        parameters: {theta: "Beta(a, 1)"}
        observed: {toss: Bernoulli(theta)}
        expect: {theta: {mean: 0.1}}
    """)
    for same in (["--data", "./own.csv"], ["--data", "ow*.csv"], ["--set", "a=2.0"]):
        outcome = cli("fit", spec, "--json", *same)
        assert (outcome.status, "expect_skipped" in outcome.json) == (1, False)
    for other in (["--data", write("toss\n0\n", "other.csv")], ["--set", "a=3"]):
        outcome = cli("fit", spec, "--json", *other)
        assert (outcome.status, outcome.json["expect_skipped"]) == (0, True)


def test_awkward_labels_and_absent_moments_are_pinned(cli, write):
    spec = write("""
        states: {g: ["a: b", "# c", "d]", '"e"']}
        parameters:
          v[g]: InverseGamma(0.5, 1)
        observed:
          y: Normal(0, variance=v[g])
    """)
    assert cli("pin", spec).status == 0
    assert [pin.mean for pin in pins(spec).values()] == [None] * 4
    assert cli("fit", spec).status == 0


def test_pins_do_not_speak_of_other_data(cli, write):
    spec = write(COIN + "expect: {theta: {mean: 0.625}}\n")
    other = cli("fit", spec, "--data", write("toss\n0\n", "other.csv"))
    assert other.status == 0
    assert "pins were not checked" in other.out


def test_a_pin_of_no_entry_is_bad_input(cli, write):
    outcome = cli("fit", write(COIN + "expect: {theat: {mean: 0.625}}\n"))
    assert outcome.status == 2
    assert "line 7" in outcome.err


def test_every_shipped_model_is_pinned_as_pin_would_have_it(cli, models, tmp_path):
    for spec in sorted(shutil.copytree(models, tmp_path / "models").glob("*.yaml")):
        before = pins(spec)
        cli("pin", spec)
        assert list(pins(spec)) == list(before)
