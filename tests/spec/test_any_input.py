"""Any spec gives a result or our own error."""

import contextlib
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


def outcome(spec, data=None):
    """Fits a spec, and checks that a result holds no NaN or infinity."""
    with contextlib.suppress(bl.BayeslabError):
        posterior = bl.load(spec).fit(data)
        assert json.loads(json.dumps(posterior_record(posterior), allow_nan=False))["parameters"]


@pytest.fixture(scope="module")
def spec_file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("specs")
    shutil.copytree(MODELS / "data", folder / "data")
    return folder / "spec.yaml"


@seeded
@given(st.binary() | st.text(" \n:-[]{},&*!|>'\"#?ab1").map(str.encode))
def test_any_bytes(spec_file, content):
    spec_file.write_bytes(content)
    outcome(spec_file)


@seeded
@given(st.sampled_from(TOKENS), st.randoms(use_true_random=False))
def test_a_model_with_a_slip(spec_file, tokens, random):
    slipped = list(tokens)
    odd = ["", "0", "-1", "1e308", "1e-320", "nan", "[", "{", "\n", ":", "`", "*", *CATALOGUE]
    slipped[random.randrange(len(tokens))] = random.choice(random.choice([odd, tokens]))
    spec_file.write_text("".join(slipped))
    outcome(spec_file)


words = st.sampled_from(["", "a", "x", "g", "1", "class", "parents", "features", "Beta(1, 1)"])
trees = st.recursive(
    words | st.none() | st.floats(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
    max_leaves=6,
)


@seeded
@given(st.dictionaries(st.sampled_from(Fields.__struct_encode_fields__), trees, max_size=2))
def test_any_shape(sections):
    coin = {"parameters": {"a": "Beta(1, 1)"}, "observed": {"k": "Bernoulli(a)"}, "data": DATA}
    outcome(coin | sections)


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


@st.composite
def distributions(draw, arguments):
    name = draw(st.sampled_from(sorted(CATALOGUE)))
    count = len(CATALOGUE[name].canonical)
    given = draw(st.lists(arguments, min_size=max(1, count - 1), max_size=count))
    return f"{name}({', '.join(given)})"


@seeded
@given(
    st.sampled_from(["a", "a", "a[g]", "a, b"]),
    distributions(st.sampled_from(["1", "2", "0.5", "3", "c", "c[g]"])),
    st.sampled_from(["k", "y", "g", "x, k"]),
    distributions(expressions),
)
def test_any_lines(key, prior, column, likelihood):
    lines = {"parameters": {key: prior}, "observed": {column: likelihood}}
    outcome(lines | {"constants": {"c": {"a": 0.25, "b": 0.75}}}, DATA)


@seeded
@given(st.sampled_from(["a", "a[g]"]), expressions)
def test_any_derived_quantity(key, expression):
    lines = {"parameters": {key: "Beta(2, 3)"}, "observed": {"k": f"Bernoulli({key})"}}
    outcome(lines | {"constants": {"c": {"a": 1, "b": 2}}, "derived": {"d": expression}}, DATA)
