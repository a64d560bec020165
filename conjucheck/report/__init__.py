"""Results as pages: a report in a folder, a view in a notebook, an index over many reports."""

import json
import os
from pathlib import Path
from typing import Any
from urllib.parse import quote

from conjucheck.errors import InputError
from conjucheck.posterior_result import PosteriorResult
from conjucheck.report import files
from conjucheck.report.files import DRAWS, PAGE, RECORD, check_folder
from conjucheck.report.pages import encoded, render
from conjucheck.result import Result, Verdict

__all__ = ["check_folder", "notebook_view", "save_report", "write_index"]

_WORST_FIRST = (Verdict.FAIL, Verdict.INCONCLUSIVE, Verdict.PASS)


def save_report(result: Result, folder: str | os.PathLike[str]) -> Path:
    """Write index.html, result.json and any draws.nc into `folder`; return the page's path.

    An earlier report there is replaced whole or not at all. A file of one of these names that
    conjucheck did not write raises InputError.
    """
    folder = Path(folder)
    draws = result.draws if isinstance(result, PosteriorResult) else None
    check_folder(folder, draws=draws is not None)

    contents: dict[str, bytes | memoryview] = {}
    if draws is not None:
        from conjucheck.report.netcdf import netcdf_bytes

        contents[DRAWS] = netcdf_bytes(draws)
    record = json.dumps(result.to_dict(), indent=1, ensure_ascii=False, allow_nan=False)
    contents[RECORD] = encoded(record + "\n")
    context: dict[str, Any] = {"result": result, "attachments": list(contents)}
    if isinstance(result, PosteriorResult):
        from conjucheck.report.posterior import posterior_context

        context |= posterior_context(result)
    contents[PAGE] = encoded(render("report.html", **context))

    files.write_report(folder, contents)
    return folder / PAGE


def notebook_view(result: Result) -> str:
    """The verdict and the head of the evidence, as HTML that leaves the notebook's styles alone."""
    return render("notebook.html", result=result)


def write_index(folder: str | os.PathLike[str]) -> Path:
    """Write an index.html over the reports in the subfolders of `folder`, worst first."""
    folder = Path(folder)
    if not folder.is_dir():
        raise InputError(f"folder: expected a folder that holds reports, got {str(folder)!r}")
    files.refuse_stranger(folder / PAGE, lambda path: files.is_own_page(path, "index"))

    entries = []
    for path in sorted(folder.glob(f"*/**/{RECORD}")):
        page = path.with_name(PAGE).relative_to(folder)
        record = files.read_record(path) if path.is_file() and (folder / page).is_file() else None
        if record and record["verdict"] in _WORST_FIRST:
            link = quote(os.fsencode(page.as_posix()))
            entries.append(record | {"folder": page.parent.as_posix(), "link": link})
    entries.sort(key=lambda entry: _WORST_FIRST.index(entry["verdict"]))

    index = render("index.html", entries=entries, verdicts=_WORST_FIRST)
    files.replace_together(folder, {PAGE: encoded(index)})
    return folder / PAGE
