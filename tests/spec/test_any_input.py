"""Any spec gives a result or our own error, and a fair share of each kind give a result."""

import json
import re
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayeslab as bl
from bayeslab.distributions.catalogue import CATALOGUE
from bayeslab.report.records import posterior_record
from bayeslab.spec.schema import Fields

pytestmark = pytest.mark.filterwarnings("error")
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)
MODELS = Path(__file__).parents[2] / "models"
TOKENS = [
    re.findall(r"\w+|\s+|.", re.sub(r"#.*", "", path.read_text().partition("expect:")[0]))
    for path in sorted(MODELS.glob("*.yaml"))
]
DATA = {"g": ["a", "b", "a"], "k": [1, 0, 1], "x": [0.5, 2, 1.5], "y": [1, None, 4]}


def share_fitted(specs, data=None):
    """Fits 200 specs, and checks that no result holds a NaN or an infinity."""
    fitted = []

    @seeded
    @given(specs)
    def fit(spec):
        try:
            record = posterior_record(bl.load(spec).fit(data))
        except bl.BayeslabError:
            fitted.append(False)
        else:
            assert json.loads(json.dumps(record, allow_nan=False))["parameters"]
            fitted.append(True)

    fit()
    return sum(fitted) / len(fitted)


@pytest.fixture(scope="module")
def spec_file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("specs")
    shutil.copytree(MODELS / "data", folder / "data")
    return folder / "spec.yaml"


@seeded
@given(st.binary() | st.text(" \n:-[]{},&*!|>'\"#?ab1").map(str.encode))
def test_bytes_that_are_no_spec_are_refused_by_name(spec_file, content):
    spec_file.write_bytes(content)
    with pytest.raises(bl.BayeslabError, match=re.escape(spec_file.name)):
        bl.load(spec_file)


def test_a_model_with_a_slip(spec_file):
    odd = ["", "0", "-1", "1e308", "1e-320", "nan", "[", "{", "\n", ":", "`", "*", *CATALOGUE]

    def with_slip(tokens, random):
        slipped = list(tokens)
        slipped[random.randrange(len(tokens))] = random.choice(random.choice([odd, tokens]))
        spec_file.write_text("".join(slipped))
        return spec_file

    specs = st.builds(with_slip, st.sampled_from(TOKENS), st.randoms(use_true_random=False))
    assert share_fitted(specs) > 0.1


words = st.sampled_from(["", "a", "x", "g", "1", "class", "parents", "features", "Beta(1, 1)"])
trees = st.recursive(
    words | st.none() | st.floats(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
    max_leaves=6,
)


def test_any_shape():
    coin = {"parameters": {"a": "Beta(1, 1)"}, "observed": {"k": "Bernoulli(a)"}, "data": DATA}
    keys = st.sampled_from(Fields.__struct_encode_fields__)
    sections = st.dictionaries(keys, st.none() | words | trees, max_size=2)
    assert share_fitted(sections.map(lambda changed: coin | changed)) > 0.1


atoms = st.sampled_from(
    ["1", "2", "0.5", "0", "a", "a", "a[g]", "x", "k", "g", "c", "c[g]", "c[a]", "[1, 2]", '"a"']
)
expressions = st.recursive(
    atoms,
    lambda inner: (
        st.tuples(inner, st.sampled_from([*"+-*/<", "**", "and"]), inner).map(" ".join)
        | st.tuples(st.sampled_from(["log", "exp", "max", "linear"]), inner).map(
            "{0[0]}({0[1]})".format
        )
    ),
    max_leaves=3,
)


def mostly(plain, odd):
    return st.integers(0, 4).flatmap(lambda n: odd if n == 4 else st.sampled_from(plain))


@st.composite
def distributions(draw, arguments, use):
    usable = {name: each for name, each in CATALOGUE.items() if each.use in (use, "either")}
    scalars = [
        name
        for name, each in usable.items()
        if not any(values.rank for values in (*each.supports, *each.ranges.values()))
    ]
    name = draw(mostly(sorted(scalars), st.sampled_from(sorted(CATALOGUE))))
    count = len(CATALOGUE[name].canonical)
    size = draw(mostly([count], st.just(max(1, count - 1))))
    # Few plain numbers are probabilities or whole, so those arguments mostly get one that is.
    fitting = (
        mostly(["1"], arguments) if each.whole or each.bounds == (0, 1) else arguments
        for each in list(CATALOGUE[name].ranges.values())[:size]
    )
    return f"{name}({', '.join(map(draw, fitting))})"


@st.composite
def lines(draw):
    """A prior and a likelihood, each more often plain than odd, so that many get to be solved."""
    key = draw(mostly(["a"], st.sampled_from(["a[g]", "a, b"])))
    column = draw(mostly(["k", "y"], st.sampled_from(["g", "x, k"])))
    numbers = mostly(["1", "2", "0.5", "3"], st.sampled_from(["c", "c[g]"]))
    return {
        "constants": {"c": {"a": 0.25, "b": 0.75}},
        "parameters": {key: draw(distributions(numbers, "prior"))},
        "observed": {column: draw(distributions(mostly(["a", "2"], expressions), "likelihood"))},
    }


def test_any_lines():
    assert share_fitted(lines(), DATA) > 0.1


@pytest.mark.parametrize("key", ["a", "a[g]"])
def test_any_derived_quantity(key):
    coin = {"parameters": {key: "Beta(2, 3)"}, "observed": {"k": f"Bernoulli({key})"}}
    coin |= {"constants": {"c": {"a": 1, "b": 2}}}
    assert share_fitted(expressions.map(lambda e: coin | {"derived": {"d": e}}), DATA) > 0.1
