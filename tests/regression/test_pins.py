import shutil

import pytest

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
        "expect:\n  gone: {mean: 0.1}\n",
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
