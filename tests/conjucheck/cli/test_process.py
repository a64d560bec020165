"""What only a whole process shows."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

CONJUCHECK = [sys.executable, "-m", "conjucheck"]
FIT = ["fit", "data.csv", "--formula", "y ~ s"]

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs a terminal and signals")


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"numpy", "rich", "closed_form"}),
        (FIT, {"pymc", "pytensor", "matplotlib", "pandas", "formulaic", "pyarrow"}),
    ],
)
def test_a_command_loads_only_what_it_needs(arguments, unwanted):
    command = [sys.executable, "-X", "importtime", *CONJUCHECK[1:], *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(line.startswith("import time:") for line in done.stderr.splitlines())  # no bar
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "conjucheck.cli" in loaded
    assert not loaded & unwanted


def test_output_survives_an_ascii_terminal_and_a_closed_pipe(folder):
    (folder / "data.csv").write_text("y,größe\n1,2\n2,5\n", encoding="utf-8")
    command = [*CONJUCHECK, "fit", "data.csv", "--formula", "y ~ .", "--noise-sd", "1"]
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert rb"gr\xf6\xdfe" in subprocess.run(command, capture_output=True, env=ascii_only).stdout
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_json_stays_clean_when_compiled_code_prints(folder):
    (folder / "mine.py").write_text("import os\nos.write(1, b'compiling')\n")
    done = subprocess.run([*CONJUCHECK, "function", "mine.py:f", "--json"], capture_output=True)
    assert "error" in json.loads(done.stdout)
    assert done.stderr.startswith(b"compiling")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a full disk")
def test_json_to_a_full_disk_is_no_failed_check():
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([*CONJUCHECK, *FIT, "--json"], stdout=full, stderr=subprocess.PIPE)
    assert done.stderr == b"conjucheck: error: standard output: No space left on device.\n"
    assert done.returncode == 2


@posix_only
def test_a_terminal_gets_a_bar_and_ctrl_c_stops_at_once(folder):
    ours, terminal = os.openpty()
    endless = ["check", "--tolerance", "1e-4", "--max-draws", "1e10"]
    with subprocess.Popen(
        [*CONJUCHECK, *endless],
        stderr=terminal,
        env=os.environ | {"TERM": "xterm"},
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        os.close(terminal)
        try:
            shown = b""
            while b"Sampling, stage 2" not in shown:
                shown += os.read(ours, 4096)
            process.send_signal(signal.SIGINT)
            start = time.monotonic()
            while b"Interrupted" not in shown:
                shown += os.read(ours, 4096)
            assert process.wait(10) == 130
        finally:
            process.kill()
            os.close(ours)
    assert time.monotonic() - start < 10
    assert b"Traceback" not in shown
    assert not (folder / "reports").exists()
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)  # nothing is left of its process group
