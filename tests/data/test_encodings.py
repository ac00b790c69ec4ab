"""A code page is named or its default is reported, and a guess never splits a label."""

import pytest

import bayeslab as bl
from bayeslab.data import text_lines
from bayeslab.report.records import posterior_record

SPEC = {
    "parameters": {"theta[town]": "Beta(1, 1)"},
    "observed": {"bought": "Bernoulli(theta[town])"},
}
WORDS = {"naive_bayes": {"class": "bought", "features": {"town": "words"}}}


@pytest.fixture
def sales(file):
    """Writes one sale in each of some towns."""

    def save(name, encoding, *towns):
        return file("".join(["town,bought\n", *(f"{t},1\n" for t in towns)]).encode(encoding), name)

    return save


@pytest.mark.parametrize(
    ("encoding", "town"), [("cp1250", "Łódź"), ("cp1251", "Москва"), ("shift_jis", "東京")]
)
def test_a_named_code_page_joins_utf8(sales, encoding, town):
    files = [sales("a.csv", encoding, town), sales("b.csv", "utf-8", town, town)]
    posterior = bl.load(SPEC | {"encoding": encoding}).fit(files)
    assert posterior[f"theta[{town}]"].mean() == pytest.approx(4 / 5)
    assert "default_encoding" not in posterior_record(posterior)
    assert posterior.predict(files[0])["1"].tolist() == pytest.approx([4 / 5])


def test_an_unknown_encoding():
    with pytest.raises(bl.SpecError, match="'polish' is not a known encoding"):
        bl.load(SPEC | {"encoding": "polish"})


def test_the_default_is_reported_also_after_saving(sales, tmp_path):
    path = sales("a.csv", "cp1252", "Sète")
    bl.load(SPEC).fit(path).save(tmp_path / "saved.json")
    posterior = bl.load_posterior(tmp_path / "saved.json")
    assert "read as Windows-1252: a.csv" in repr(posterior)
    assert posterior_record(posterior)["default_encoding"] == {"a.csv": "cp1252"}
    with pytest.warns(UserWarning, match="read as Windows-1252"):
        posterior.predict(path)


@pytest.mark.parametrize("spec", [SPEC, WORDS])
@pytest.mark.parametrize("step", [1, -1])
def test_the_default_is_never_joined_with_utf8(sales, tmp_path, spec, step):
    files = [sales("a.csv", "cp1250", "Łódź"), sales("b.csv", "utf-8", "Gdańsk", "Łódź")][::step]
    model, saved = bl.load(spec), tmp_path / "saved.json"
    model.fit(files[0]).save(saved)
    for join in (
        lambda: model.fit(files),
        lambda: model.fit(files[0]).update(files[1]),
        lambda: model.fit(files[1], resume=saved),
    ):
        with pytest.raises(bl.DataError, match=r"a\.csv is not UTF-8.*`encoding: cp1252`"):
            join()


def test_words_to_predict_are_not_garbled_in_silence(sales):
    posterior = bl.load(WORDS).fit(sales("b.csv", "utf-8", "Łódź"))
    with pytest.raises(bl.DataError, match=r"a\.csv is not UTF-8"):
        posterior.predict(sales("a.csv", "cp1250", "Łódź"))


def test_declared_or_plain_labels_are_joined(sales):
    old, new = sales("a.csv", "cp1252", "Sète"), sales("b.csv", "utf-8", "Sète", "Bern")
    assert bl.load(SPEC | {"states": {"town": ["Sète", "Bern"]}}).fit([old, new]).rows == 3
    assert bl.load(SPEC).fit([old, sales("c.csv", "utf-8", "Bern")]).rows == 2


def test_a_resume_may_confirm_the_default_but_not_overrule_it(sales, tmp_path):
    saved, new = tmp_path / "saved.json", sales("b.csv", "utf-8", "Bern", "Sète")
    bl.load(SPEC).fit(sales("a.csv", "cp1252", "Sète")).save(saved)
    assert bl.load(SPEC | {"encoding": "windows-1252"}).fit(new, resume=saved).rows == 3
    with pytest.raises(bl.DataError, match="fit again"):
        bl.load(SPEC | {"encoding": "cp1250"}).fit(new, resume=saved)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_the_lines_of_a_text_file(file, encoding):
    path = file("# Sète\r\n\r\n1,2\r\n".encode(encoding))
    assert list(text_lines(path, "cp1252")) == ["# Sète", "", "1,2"]
