"""Tables in every format that we read, behind one interface."""

import os
from collections.abc import Collection
from typing import Any

from conjucheck.errors import InputError, did_you_mean
from conjucheck.inputs.files import existing_file
from conjucheck.inputs.tables.base import Table, TableOptions

__all__ = ["Table", "TableOptions", "open_table"]


def open_table(data: Any, wanted: Collection[str], options: TableOptions, argument: str) -> Table:
    """Open a file or a DataFrame. `wanted`, names that it should have, help to find its header."""
    known = TableOptions.__optional_keys__
    for key, value in options.items():
        if key not in known:
            raise InputError(f"There is no option {key!r}.{did_you_mean(key, known)}")
        if key in {"columns", "missing", "not_missing"} and not _is_list_of_text(value):
            raise InputError(f"{key}: expected a list of strings, got {value!r}.")
    if not isinstance(data, str | os.PathLike):
        from conjucheck.inputs.tables.frame import Frame

        return Frame(data, argument, options)
    file = existing_file(data)
    has_own_names = not (options.get("columns") or options.get("no_header"))
    wanted = {name.casefold() for name in wanted if has_own_names}
    match file.suffix.lower():
        case ".parquet" | ".pq":
            from conjucheck.inputs.tables.arrow import Parquet

            return Parquet(file, options)
        case ".xlsx" | ".xlsm" | ".xlsb" | ".xls" | ".ods":
            from conjucheck.inputs.tables.workbook import Workbook

            return Workbook(file, wanted, options)
        case _:
            from conjucheck.inputs.tables.delimited import Delimited

            return Delimited(file, wanted, options)


def _is_list_of_text(value: object) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(item, str) for item in value)
