import pytest

from conjucheck.inputs import dataset
from conjucheck.inputs.tables import arrow, delimited, frame


@pytest.fixture
def write(tmp_path):
    def write(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def small_blocks(monkeypatch):
    """Cut every table into blocks of a few rows, and let Arrow read those that it can."""

    def use(characters=300, cells=60):
        monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", characters)
        monkeypatch.setattr(delimited, "ARROW_CHARACTERS", 0)
        monkeypatch.setattr(dataset, "CHUNK_VALUES", characters // 2)
        monkeypatch.setattr(arrow, "BLOCK_CELLS", cells)
        monkeypatch.setattr(frame, "BLOCK_CELLS", cells)

    return use


@pytest.fixture(params=["whole", "arrow", "line by line"])
def any_blocks(request, small_blocks):
    """However a file is cut, and whichever parser reads it, the result must be the same."""
    if request.param != "whole":
        small_blocks(characters=10_000 if request.param == "arrow" else 1)
