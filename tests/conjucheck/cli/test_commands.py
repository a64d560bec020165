import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import conjucheck as cc
from conjucheck.cli import commands, main

DATA = "data.csv --formula 'y ~ `the x`'"


@pytest.fixture
def run(capsys):
    def run(line, status=0):
        assert main(shlex.split(line)) == status
        out, err = capsys.readouterr()
        assert (err == "") == (status in (0, 1, 3))
        return json.loads(out) if "--json" in line else out + err

    return run


@pytest.fixture
def quick_reports(monkeypatch):
    """Drawing a report takes seconds, and has tests of its own."""
    monkeypatch.setattr(cc.Result, "save_report", lambda _, folder: Path(folder, "index.html"))


@pytest.fixture
def save_draws():
    def save(spread=1.0, length=1000, names=("beta.1", "beta.2", "sigma")):
        w, sigma = cc.read_problem("data.csv", "y ~ `the x`").exact.sample(4 * length, seed=1)
        w = w.mean(axis=0) + spread * (w - w.mean(axis=0))
        frame = pd.DataFrame(np.column_stack([w, sigma]), columns=names)
        frame.assign(chain=np.repeat(range(4), length)).to_csv("draws.csv", index=False)

    return save


def test_check_writes_a_report_whose_draws_compare_reads(run, folder):
    out = run(f"check {DATA} --seed 1")
    report = folder / "reports" / "data"
    assert "PASS" in out
    assert f"Report: {Path('reports/data/index.html')}" in out
    assert "the prior is Flat() with unknown noise" in out
    assert "dropped 1 row" in out
    assert "dropped 1 row" in (report / "index.html").read_text(encoding="utf-8")
    record = json.loads((report / "result.json").read_text(encoding="utf-8"))
    assert (record["rows_used"], record["rows_dropped"]) == (30, 1)
    run(f"compare {DATA} --draws reports/data/draws.nc --no-report")


def test_json_has_the_exact_weights_and_no_report_writes_nothing(run, folder):
    record = run(f"check {DATA} --noise-sd 0.4 --prior-sd 3 --seed 1 --json --no-report")
    y, x = np.loadtxt("data.csv", delimiter=",", skiprows=1, max_rows=30).T[:2]
    Phi = np.column_stack([np.ones(30), x])
    cov = np.linalg.inv(np.eye(2) / 3**2 + Phi.T @ Phi / 0.4**2)
    assert (record["schema_version"], record["verdict"], record["report"]) == (1, "pass", None)
    assert [w["name"] for w in record["weights"]] == ["Intercept", "the x"]
    assert [w["mean"] for w in record["weights"]] == pytest.approx(cov @ Phi.T @ y / 0.4**2)
    assert [w["sd"] ** 2 for w in record["weights"]] == pytest.approx(np.diag(cov))
    assert [path.name for path in folder.iterdir()] == ["data.csv"]


def test_the_replay_line_gives_the_same_result(run):
    first = run(f"check {DATA} --noise-sd-column s --max-draws 4e3 --json --no-report", status=3)
    assert first["replay"].endswith(f"--seed {first['seed']}")
    assert run(first["replay"].removeprefix("conjucheck "), status=3) == first


def test_options_reach_the_check(run, monkeypatch):
    from conjucheck.checks.sampler import staged

    seen, check = {}, staged.check

    def spy(problem, **options):
        seen.update(options, problem=problem)
        return check(problem, seed=1, tolerance=0.3)

    monkeypatch.setattr(staged, "check", spy)
    options = "--seed 0 --tolerance 0.2 --false-alarm 1e-4 --max-draws 9 --nuts pymc --literal"
    run(f"check {DATA} --predict data.csv {options} --no-report")
    assert len(seen.pop("problem").Phi_star) == 30
    expected = {"seed": 0, "tolerance": 0.2, "false_alarm": 1e-4, "max_draws": 9, "nuts": "pymc"}
    assert seen == expected | {"literal": True}


@pytest.mark.usefixtures("quick_reports")
def test_the_builtin_problem_takes_another_prior_or_noise(run):
    usual, noisier, flat = (
        run(f"check --seed 1 --tolerance 0.3 --json {more}")
        for more in ("", "--noise-sd 3", "--flat sigma --out here")
    )
    assert Path(usual["report"]) == Path("reports/built-in/index.html")
    assert Path(flat["report"]) == Path("here/index.html")
    assert noisier["weights"][0]["sd"] > 5 * usual["weights"][0]["sd"]
    assert "unknown noise" in flat["subject"]


def test_compare_has_a_status_for_each_verdict(run, save_draws):
    line = f"compare {DATA} --draws draws.csv --no-report"
    save_draws()
    assert "PASS" in run(line)
    save_draws(spread=0.7)
    assert f"Replay: conjucheck {line}" in run(line, status=1)
    save_draws(length=30)
    assert "INCONCLUSIVE" in run(line, status=3)


def test_variables_are_mapped_by_an_option(run, save_draws):
    save_draws(names=("a", "B[0,1]", "noise"))
    line = f"compare {DATA} --draws draws.csv --no-report"
    assert "--variable" in run(line, status=2)
    run(f"{line} --variable 'w=a,B[0,1]' --variable sigma=noise")


def test_stans_reference_draws_are_flat_in_sigma(run, shared):
    stem = shlex.quote(str(shared / "data" / "posteriordb" / "mesquite-logmesquite"))
    line = f"compare {stem}.csv --formula 'y ~ .' --draws {stem}.draws.csv --no-report"
    run(f"{line} --flat sigma")
    run(line, status=1)


def test_fit_with_a_prior_file_and_predictions(run, folder):
    (folder / "prior.toml").write_text("unscaled_cov = 9\na = 2\nb = 1\nflat = ['Intercept']")
    (folder / "new.csv").write_text("the x\n0\n1.5\n")
    line = f"fit {DATA} --prior prior.toml --predict new.csv --level 0.5"
    record = run(f"{line} --json")
    assert (record["rows_used"], record["sigma"]["a"]) == (30, 2 + 29 / 2)
    assert record["predictions"][0]["mean"] == pytest.approx(record["weights"][0]["mean"])
    assert f"{record['predictions'][1]['upper']:.6g}" in run(line)


def test_table_options_reach_the_reader(run, folder):
    (folder / "odd.txt").write_bytes("ä:b\n1,5:x\n2,5:-9\n4:1\nEnde\n".encode("cp1252"))
    options = "--delimiter : --decimal , --encoding cp1252 --header-line 1 --columns y,z"
    record = run(
        f"fit odd.txt --formula 'y ~ 1' {options} --last-line 4 --missing 4 --noise-sd 1 --json"
    )
    assert record["weights"][0]["mean"] == 2


@pytest.mark.usefixtures("quick_reports")
def test_function_prints_one_object_whatever_the_function_prints(run, folder):
    (folder / "mine.py").write_text(
        "import numpy as np\n"
        "def update(Phi, t, shrink, beta):\n"
        "    print('hello')\n"
        "    S = np.linalg.inv(shrink * np.eye(Phi.shape[1]) + beta * Phi.T @ Phi)\n"
        "    return beta * S @ Phi.T @ t, S\n"
    )
    line = "function mine.py:update --input shrink=alpha --returns m_N,S_N --json"
    assert Path(run(line)["report"]) == Path("reports/mine-update/index.html")
    assert run(f"{line} --require log_evidence", status=1)["verdict"] == "fail"


def test_derivation(run, folder):
    (folder / "notes.tex").write_text(r"$$\Lambda = S_0^{-1} - \beta \Phi^T \Phi$$")
    line = r"derivation notes.tex --notation bishop --symbol '\Lambda=A' --json --no-report"
    assert [step["status"] for step in run(line, status=1)["steps"]] == ["wrong"]


def test_lesson(run, folder):
    assert "Lesson: " in run("lesson --copy mine")
    assert list((folder / "mine").rglob("*.py"))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "expected a command"),
        ("chek", "Did you mean 'check'?"),
        ("check --noise_sd 1", "Did you mean '--noise-sd'?"),
        ("check --noise 1", "there is no option --noise"),
        ("fit data.csv --formla y~1", "Did you mean '--formula'?"),
        ("check --nuts nutpy", "Did you mean 'nutpie'?"),
        ("check --noise-sd 0", "expected a positive number, got '0'"),
        ("check --noise-sd nan", "expected a positive number"),
        ("check --seed 1.5", "expected a whole number"),
        ("check --false-alarm 5", "between 0 and 1"),
        ("check --noise-sd 1 --noise-sd 2", "given twice"),
        ("check --noise-sd 1 --noise-precision 2", "not allowed with"),
        ("check --prior-sd 1 --prior p.toml", "not allowed with"),
        ("check --formula y~x", "--formula needs a DATA file"),
        ("check data.csv", "needs a formula"),
        ("check data.csv --formula y ~ s", "Put a formula in quotes"),
        ("check dat.csv --formula y~s", "Did you mean 'data.csv'?"),
        ("check data.csv --formula y~ss", "Did you mean 's'?"),
        ("check data.csv --formula 'y ~ s + I(2 * s)'", "collinear"),
        (f"check {DATA} --prior-sd 1", "--noise-sd"),
        (f"check {DATA} --out data.csv", "to be a folder"),
        (f"fit {DATA} --prior absent.toml", "no such file"),
        (f"compare {DATA}", "--draws"),
        (f"compare {DATA} --draws data.csv --variable w", "expected NAME=VALUE"),
        (f"compare {DATA} --draws data.csv --draws-decimal x", "--draws-decimal"),
        ("function absent.py:f", "absent.py"),
        ("derivation absent.tex", "absent.tex"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_no_files(run, folder, line, message):
    text = run(line, status=2)
    assert message in text
    assert text.startswith("conjucheck: error: ")
    assert text.count("\n") == 1
    assert [path.name for path in folder.iterdir()] == ["data.csv"]


def test_bad_input_under_json_is_still_one_object(run):
    assert "no such file" in run("fit absent.csv --formula y~x --json", status=2)["error"]


def test_a_name_cannot_steer_the_terminal(run, folder):
    (folder / "odd.csv").write_text("y,\x1b[2Jx\n1,2\n2,\n3,5\n")
    assert "\x1b" not in run("fit odd.csv --formula 'y ~ .' --noise-sd 1")
    assert "\x1b" not in run("fit odd.csv --formula 'y ~ . + I(2 * `\x1b[2Jx`)'", status=2)


def test_the_verdict_is_shown_even_if_its_report_cannot_be_written(run, monkeypatch, save_draws):
    def full_disk(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(cc.Result, "save_report", full_disk)
    save_draws()
    text = run(f"compare {DATA} --draws draws.csv", status=2)
    assert "PASS" in text
    assert "No space left on device" in text


@pytest.mark.parametrize(
    "error", [ZeroDivisionError(), ValueError(), np.linalg.LinAlgError(), SystemExit(0)]
)
def test_our_own_failure_is_neither_a_verdict_nor_bad_input(run, monkeypatch, error):
    def broken(*_):
        raise error

    monkeypatch.setattr(commands, "run", broken)
    assert "a bug in conjucheck" in run("check", status=4)


@pytest.mark.parametrize("command", ["check", "fit", "compare", "function", "derivation", "lesson"])
def test_help(run, command):
    assert command in run("--help")
    assert run(f"{command} --help").startswith(f"usage: conjucheck {command}")


def test_advice_on_a_cut_file_of_draws_names_the_draws_own_option(run, folder):
    (folder / "cut.csv").write_text("w.1,w.2\n" + "1,2\n2,1\n" * 5 + "3")
    line = "compare data.csv --formula y~s --noise-sd 99 --draws cut.csv --no-report"
    assert "pass --draws-last-line 11;" in run(line, status=2)
    followed = run(f"{line} --draws-last-line 11", status=3)
    assert "N = 31" in followed
    assert "10 draws" in followed
