from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of outside data and derivations, beside the checkout."""
    if not SHARED.is_dir():
        pytest.skip("the outside inputs in ../shared are absent")
    return SHARED
