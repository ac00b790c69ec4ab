import hashlib
import json
import os
import pickle
import stat
import struct
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayeslab as bl

# Users have files like this one. It is never to be written again, only read.
VERSION_1 = Path(__file__).with_name("version_1.json")
VERSION_1_ROWS = """\
site,won,x,top,text
north,yes,1,2,red red
north,no,2,5,blue
south,yes,6,,red
"""
SPEC = {
    "parameters": {"mean, var": "NormalInverseGamma(0, 1, 2, 1)"},
    "observed": {"salary": "Normal(mean, variance=var)"},
}


@pytest.fixture
def posterior():
    return bl.load(SPEC).fit({"salary": [1, 2]})


def sealed(content):
    """A file with a right checksum, made by the documented rule."""
    compact = {"separators": (",", ":"), "ensure_ascii": False}
    digest = hashlib.sha256(json.dumps(content, **compact).encode()).hexdigest()
    file = {"format": "bayeslab posterior", "version": 1, "sha256": digest, "content": content}
    return json.dumps(file, **compact)


def test_a_version_1_file_loads(write):
    posterior = bl.load_posterior(VERSION_1)
    means = posterior.summary()["mean"]
    assert posterior.rows == 3
    assert means["theta[south]"] == pytest.approx(2 / 3)
    assert means["mean"] == pytest.approx(9 / 4)
    # beta = 1 + (41 - 81 / 4) / 2, and alpha = 2 + 3 / 2.
    assert means["var"] == pytest.approx(11.375 / 2.5)
    assert means["limit"] == pytest.approx(4 * 5 / 3)
    assert means["p[red]"] == pytest.approx(4 / 6)

    more = {"site": ["east"], "won": [1], "x": [1], "top": [9], "text": ["green"]}
    assert posterior.update(more)["mean"].mean() == pytest.approx(10 / 5)
    with pytest.raises(bl.DataError, match="already counted"):
        posterior.update(write(VERSION_1_ROWS, "again.csv"))


@pytest.mark.parametrize("is_inline", [True, False])
def test_the_file_holds_no_row_and_no_path(write, tmp_path, is_inline):
    columns = {"name": ["Quince", "Snout", "Flute"], "salary": ["31234.5", "47777.25", "52001.75"]}
    rows = "\n".join(map(",".join, [columns, *zip(*columns.values(), strict=True)]))
    data = columns if is_inline else str(write(rows, "pay.csv"))
    bl.load(write(json.dumps(SPEC | {"data": data}))).fit().save(tmp_path / "saved.json")
    text = (tmp_path / "saved.json").read_text()
    for private in (*columns["name"], *columns["salary"], tmp_path.name):
        assert private not in text
    content, first = (json.loads(each)["content"] for each in (text, VERSION_1.read_text()))
    assert content.keys() == first.keys()
    assert content["tables"]["salary"].keys() == first["tables"]["x"].keys()


@pytest.mark.parametrize("is_inline", [True, False])
def test_a_pickle_holds_no_row_and_no_path_but_keeps_its_pins(write, tmp_path, is_inline):
    columns = {"name": ["Quince", "Snout"], "salary": ["31234.5", "47777.25"]}
    rows = "\n".join(map(",".join, [columns, *zip(*columns.values(), strict=True)]))
    data = columns if is_inline else str(write(rows, "pay.csv"))
    expect = str(write("mean: {mean: 0}", "pins.yaml"))
    pickled = pickle.dumps(
        bl.load(write(json.dumps(SPEC | {"data": data, "expect": expect}))).fit()
    )
    for private in (b"Quince", b"31234.5", struct.pack("d", 31234.5), tmp_path.name.encode()):
        assert private not in pickled
    [miss] = pickle.loads(pickled).misses
    assert miss.exact == pytest.approx((31234.5 + 47777.25) / 3)


def test_distinct_rows_are_saved_only_when_allowed(cli, write, tmp_path):
    spec = write("""
        data: {badge: [QZ1, QZ2], pay: [1.25, 7.75], left: [0, 1]}
        parameters: {b: "Normal(0, 1)"}
        observed: {left: Bernoulli(logit_p=b * pay)}
    """)
    path = tmp_path / "saved.json"
    refused = cli("fit", spec, "--save", path)
    assert (refused.status, list(tmp_path.iterdir())) == (2, [spec])
    assert "--with-data" in refused.err
    assert cli("fit", spec, "--save", path, "--with-data").status == 0
    assert "QZ1" not in path.read_text()
    assert bl.load_posterior(path).log_evidence == bl.load(spec).fit().log_evidence


def test_the_order_of_the_words_spells_no_text(tmp_path):
    model = bl.load({"parameters": {"p": "Dirichlet(1)"}, "observed": {"text": "Words(p)"}})
    for name, text in {"a": "man bites big dog dog", "b": "dog dog bites big man"}.items():
        model.fit({"text": [text]}).save(tmp_path / name)
    assert (tmp_path / "a").read_text() == (tmp_path / "b").read_text()
    assert bl.load_posterior(tmp_path / "a")["p[dog]"].mean() == pytest.approx(3 / 9)


def test_a_json_formatter_does_no_harm(write):
    path = write(json.dumps(json.loads(VERSION_1.read_text()), indent=2), "pretty.json")
    assert bl.load_posterior(path).rows == 3


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text[:-40], "is damaged"),
        (lambda text: "", "is damaged"),
        (lambda text: '{"title": "other"}', "not a saved posterior"),
        (lambda text: text.replace('"rows":3.0', '"rows":4.0'), "checksum does not match"),
        (lambda text: text.replace('"version":1', '"version":3'), "version 3.*Upgrade"),
        (lambda text: sealed(json.loads(text)["content"] | {"tables": {}}), "do not fit its spec"),
    ],
)
def test_a_damaged_or_newer_file(write, spoil, message):
    with pytest.raises(bl.DataError, match=f"saved.json .*{message}"):
        bl.load_posterior(write(spoil(VERSION_1.read_text()), "saved.json"))


@settings(derandomize=True, database=None, deadline=None)
@given(st.data())
def test_no_changed_byte_changes_the_posterior(tmp_path_factory, data):
    content = bytearray(VERSION_1.read_bytes())
    content[data.draw(st.integers(0, len(content) - 1))] = data.draw(st.integers(0, 255))
    path = tmp_path_factory.getbasetemp() / "changed.json"
    path.write_bytes(content)
    try:
        loaded = bl.load_posterior(path)
    except bl.DataError:
        return
    assert loaded.log_evidence == bl.load_posterior(VERSION_1).log_evidence


def test_an_absent_file(tmp_path):
    with pytest.raises(bl.DataError, match=r"cannot read .*absent\.json"):
        bl.load_posterior(tmp_path / "absent.json")


def test_a_failed_save_leaves_the_old_file_whole(posterior, tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    path = tmp_path / "saved.json"
    posterior.save(path)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(bl.BayeslabError, match=r"cannot write .*No space left"):
        posterior.update({"salary": [3]}).save(path)
    assert bl.load_posterior(path).rows == 2
    assert list(tmp_path.iterdir()) == [path]


def test_saving_again_keeps_the_permissions(posterior, tmp_path):
    path = tmp_path / "saved.json"
    path.touch(0o600)
    posterior.save(path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


@pytest.mark.parametrize("content", ["salary\n1\n", "title: A bayeslab posterior\n"])
def test_another_kind_of_file_is_not_overwritten(posterior, write, content):
    path = write(content, "precious")
    with pytest.raises(bl.DataError, match="is not a saved posterior"):
        posterior.save(path)
    assert path.read_text() == content
