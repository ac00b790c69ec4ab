import contextlib

import pytest
from data.shop import as_if_large


@pytest.fixture
def file(tmp_path):
    """Writes text or bytes to a scratch file just as they are, and gives its path."""

    def save(content, name="shop.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture(params=["small", "large"])
def either_parser(request):
    with as_if_large(300) if request.param == "large" else contextlib.nullcontext():
        yield
