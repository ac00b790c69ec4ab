import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayeslab as bl
from bayeslab.spec.constants import fold
from bayeslab.spec.syntax import Name, parse, quote, unparse

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)


def _joined(parts):
    operators = [f"{{}} {operator} {{}}" for operator in ("+", "-", "*", "<", ">=", "==")]
    forms = st.sampled_from([*operators, "({})", "-{}", "abs({})", "max({}, {})"])
    return st.builds(str.format, forms, parts, parts)


arithmetic = st.recursive(st.sampled_from(["0", "1", "2", "0.5", "3e1"]), _joined, max_leaves=8)


@seeded
@given(arithmetic)
def test_arithmetic_means_what_it_does_in_python(text):
    assert fold(parse(text)) == pytest.approx(float(eval(text)))


@seeded
@given(arithmetic)
def test_a_tree_is_written_back_with_its_meaning(text):
    assert fold(parse(unparse(parse(text)))) == fold(parse(text))


@pytest.mark.parametrize(
    "text", ["-2 ** 2", "2 ** -1", "2 ** 3 ** 2", "8 / 4 / 2", "1 < 2 < 2", "not 1 > 2 and 0 or 1"]
)
def test_precedence_is_pythons(text):
    assert fold(parse(text)) == eval(text)


@seeded
@given(st.text(min_size=1))
def test_any_name_can_be_quoted(name):
    assert parse(quote(name)) == Name(name)


@pytest.mark.parametrize("name", ["class", "lambda", "yield", "notes", "order", "android"])
def test_pythons_keywords_are_ordinary_names(name):
    assert parse(name) == Name(name)


@pytest.mark.parametrize(
    "text", ["__import__('os').getcwd()", "a.b", "lambda: 1", "a[1:2]", "2 ^ 3"]
)
def test_python_is_not_an_expression(text):
    with pytest.raises(bl.SpecError, match="cannot read"):
        parse(text)
