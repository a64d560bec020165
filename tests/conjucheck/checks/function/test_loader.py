import shlex
import subprocess
import sys

import pytest

from conjucheck import InputError
from conjucheck.checks.function import check_file, load_function
from conjucheck.cli import main

SOURCE = """\
from numpy import eye
from numpy.linalg import inv
print("loading")

def update(X, y, tau, \u03c3):
    S = inv(eye(X.shape[1]) / tau**2 + X.T @ X / \u03c3**2)
    m = S @ X.T @ y / \u03c3**2
    return m, S

if __name__ == "__main__":
    raise SystemExit("the main block ran")
"""


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "my notes.py"
    path.write_text(SOURCE, encoding="utf-8-sig", newline="\r\n")
    return path


def test_the_advice_and_the_replay_are_commands_that_run(file, capsys):
    result = check_file(f"{file}:update")
    assert capsys.readouterr().out == ""
    assert result.verdict == "inconclusive"
    command = shlex.split(result.replay)[1:]
    assert main(command) == 3
    assert main(command + shlex.split(result.advice.splitlines()[-1])) == 0


@pytest.mark.parametrize("returns", [["none", "S_N"], ["m=none"]])
def test_results_are_mapped_by_position_or_by_name(file, returns):
    result = check_file(f"{file}:update", inputs={"tau": "prior_sd"}, returns=returns)
    assert [output.status for output in result.outputs] == ["unchecked", "right"]


def test_a_file_may_import_its_neighbours_and_its_one_function_needs_no_name(tmp_path):
    (tmp_path / "neighbour_of_subject.py").write_text("VALUE = 7")
    (tmp_path / "a.py").write_text("from neighbour_of_subject import VALUE\ndef f(): return VALUE")
    assert load_function(str(tmp_path / "a.py"))() == 7
    assert str(tmp_path) not in sys.path


@pytest.mark.parametrize(
    ("source", "name", "message"),
    [
        (None, "f", "is not a file"),
        ("def update(): pass", "updat", "Did you mean 'update'"),
        ("def f(): pass\ndef g(): pass", "", "It defines f, g"),
        ("f = 3", "f", "not a function"),
        ("def f(:", "f", "SyntaxError"),
        ("\n1 / 0", "f", r"ZeroDivisionError at a\.py:2"),
        ("raise SystemExit", "f", "SystemExit"),
    ],
)
def test_a_file_that_yields_no_function_is_refused(tmp_path, source, name, message):
    path = tmp_path / "a.py"
    if source is not None:
        path.write_text(source)
    with pytest.raises(InputError, match=message):
        load_function(f"{path}:{name}")


def test_a_check_loads_no_heavy_library(file):
    program = f"""
import sys
from conjucheck.checks.function import check_file
assert check_file({str(file)!r}, inputs={{"tau": "prior_sd"}})
print(*{{"pymc", "pytensor", "matplotlib", "pandas", "scipy.stats"}} & set(sys.modules))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    assert done.stdout.split() == []
