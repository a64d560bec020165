import numpy as np
import pytest


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """An empty working folder but for data.csv, whose last row has a gap."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 3, 30)
    rows = np.column_stack([1 + 2 * x + rng.normal(0, 0.4, 30), x, rng.uniform(0.3, 0.5, 30)])
    text = "".join(",".join(map(repr, row)) + "\n" for row in rows.tolist())
    (tmp_path / "data.csv").write_text(f"y,the x,s\n{text}1,NA,1\n")
    return tmp_path
