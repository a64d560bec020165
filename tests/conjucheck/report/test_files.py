import errno
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import xarray as xr

import conjucheck as cc
from conjucheck.derivation import check_derivation_text
from conjucheck.report import check_folder, write_index
from conjucheck.report.files import replace_together
from conjucheck.report.netcdf import netcdf_bytes

FILES = ["draws.nc", "index.html", "result.json"]


@pytest.fixture(scope="module")
def result():
    return check_derivation_text(r"$S_N^{-1} = S_0^{-1} + \beta \Phi^T \Phi$")


@pytest.fixture
def earlier(result, tmp_path):
    """A folder with a report that has draws, and with a file of the user's."""
    result.save_report(tmp_path)
    posterior = xr.Dataset({"w": ("draw", [1.0])}, attrs={"settings": {"tuned": True, "x": None}})
    tree = xr.DataTree.from_dict({"posterior": posterior})
    (tmp_path / "draws.nc").write_bytes(netcdf_bytes(tree))
    (tmp_path / "notes.txt").write_text("mine")
    return tmp_path


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


def fail_at(count, real):
    calls = iter(range(count))

    def failing(*arguments):
        if next(calls, None) == count - 1:
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(*arguments)

    return failing


def test_a_new_report_drops_stale_draws_and_keeps_other_files(result, earlier):
    result.save_report(earlier)
    assert sorted(contents(earlier)) == ["index.html", "notes.txt", "result.json"]


@pytest.mark.parametrize("name", FILES)
def test_a_strangers_file_is_refused(tmp_path, name):
    (tmp_path / name).write_text('{"verdict": "<html>conjucheck"}')
    with pytest.raises(cc.InputError, match=f"{name} is in the way"):
        check_folder(tmp_path)


def test_a_refusal_changes_nothing(result, earlier):
    (earlier / "index.html").write_text("<h1>My site</h1>")
    before = contents(earlier)
    with pytest.raises(cc.InputError, match="in the way"):
        result.save_report(earlier)
    with pytest.raises(cc.InputError, match="in the way"):
        write_index(earlier)
    assert contents(earlier) == before


def test_the_users_own_draws_are_never_taken_for_stale_ones(result, earlier):
    xr.Dataset({"w": ("draw", [2.0])}).to_netcdf(earlier / "draws.nc", engine="h5netcdf")
    before = contents(earlier)["draws.nc"]
    result.save_report(earlier)
    assert contents(earlier)["draws.nc"] == before


def test_a_file_in_place_of_the_folder_is_named(result, earlier):
    with pytest.raises(cc.InputError, match=r"notes\.txt to be a folder"):
        result.save_report(earlier / "notes.txt" / "report")


@pytest.mark.parametrize(
    ("call", "count"), [("fsync", 1), ("fsync", 2), *(("replace", n) for n in range(1, 4))]
)
def test_a_full_disk_at_any_step_leaves_the_earlier_report(earlier, monkeypatch, call, count):
    before = contents(earlier)
    monkeypatch.setattr(os, call, fail_at(count, getattr(os, call)))
    with pytest.raises(OSError, match="No space"):
        replace_together(earlier, {"result.json": b"new", "index.html": b"new"}, ("draws.nc",))
    assert contents(earlier) == before


def test_a_failed_first_report_leaves_no_folder(result, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", fail_at(2, os.fsync))
    with pytest.raises(OSError, match="No space"):
        result.save_report(tmp_path / "a" / "b")
    assert contents(tmp_path) == {}


def test_a_kill_while_writing_leaves_the_earlier_report_and_the_next_run_tidies(result, earlier):
    before = contents(earlier)
    script = (
        "import os, pathlib, sys; from conjucheck.report.files import write_report;"
        "os.fsync = lambda _: os._exit(9);"
        "write_report(pathlib.Path(sys.argv[1]), {'result.json': b'new', 'index.html': b'new'})"
    )
    assert subprocess.run([sys.executable, "-c", script, earlier]).returncode == 9
    assert before.items() < contents(earlier).items()
    result.save_report(earlier)
    assert sorted(contents(earlier)) == ["index.html", "notes.txt", "result.json"]


@pytest.mark.parametrize("renames", [1, 2, 3])
def test_a_kill_between_renames_loses_nothing(earlier, monkeypatch, renames):
    before = contents(earlier)
    script = f"""
import os, pathlib, sys
from conjucheck.report.files import write_report
real, left = os.replace, iter(range({renames} - 1))
os.replace = lambda *paths: (real(*paths), next(left, None) is None and os._exit(9))
write_report(pathlib.Path(sys.argv[1]), {{"result.json": b"new", "index.html": b"new"}})
"""
    assert subprocess.run([sys.executable, "-c", script, earlier]).returncode == 9
    for name in ("index.html", "result.json"):
        assert contents(earlier)[name] in (before[name], b"new")
    assert contents(earlier / ".conjucheck-earlier") == {name: before[name] for name in FILES}

    # Nor does a next run that fails take the earlier report away: it puts it back.
    monkeypatch.setattr(os, "replace", fail_at(2, os.replace))
    with pytest.raises(OSError, match="No space"):
        replace_together(earlier, {"result.json": b"newer", "index.html": b"newer"})
    assert contents(earlier) == before


def test_a_file_system_without_hard_links(earlier, monkeypatch):
    before = contents(earlier)
    monkeypatch.setattr(os, "link", fail_at(1, os.link))
    monkeypatch.setattr(os, "replace", fail_at(3, os.replace))
    with pytest.raises(OSError, match="No space"):
        replace_together(earlier, {"result.json": b"new", "index.html": b"new"})
    assert contents(earlier) == before


def test_runs_at_once_never_mix(tmp_path):
    def write(run):
        replace_together(tmp_path, dict.fromkeys(FILES, b"%d" % run))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(12)))
    assert sorted(contents(tmp_path)) == FILES
    assert len(set(contents(tmp_path).values())) == 1


def test_the_index_skips_what_is_no_report_and_replaces_only_an_index(result, tmp_path):
    result.save_report(tmp_path / "deep" / "real")
    for name, text in {"broken": "{", "other": json.dumps([1])}.items():
        (tmp_path / name).mkdir()
        for file in ("result.json", "index.html"):
            Path(tmp_path, name, file).write_text(text)
    write_index(tmp_path)
    page = write_index(tmp_path).read_text(encoding="utf-8")
    assert "1 report," in page
    assert 'href="deep/real/index.html"' in page
    with pytest.raises(cc.InputError, match="in the way"):
        write_index(tmp_path / "deep" / "real")
