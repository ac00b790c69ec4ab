import pandas as pd
import pytest


@pytest.fixture
def penguins(models):
    return pd.read_csv(models / "data" / "penguins.csv")


@pytest.fixture
def messages(models):
    return pd.read_csv(models / "data" / "messages.csv")
