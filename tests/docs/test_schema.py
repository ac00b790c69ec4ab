import jsonschema
import pytest
import yaml


def test_the_published_schema_is_current(cli, models):
    assert cli("schema").out == (models.parent / "docs" / "spec.schema.json").read_text()


def test_it_accepts_the_examples_and_refuses_a_misspelt_key(cli, models):
    validator = jsonschema.Draft202012Validator(cli("schema").json)
    for spec in models.glob("*.yaml"):
        validator.validate(yaml.safe_load(spec.read_text()))
    with pytest.raises(jsonschema.ValidationError, match="paramters"):
        validator.validate({"paramters": {}})
