"""Draws as samplers save them: netCDF, CmdStan CSV, NumPy files and plain tables."""

import math
import re
import zipfile
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from conjucheck.errors import InputError
from conjucheck.inputs.files import FilePath, existing_file, open_text, unreadable
from conjucheck.inputs.limits import MAX_VALUES
from conjucheck.inputs.spelling import AMBIGUOUS
from conjucheck.inputs.tables import Table, TableOptions, open_table
from conjucheck.inputs.tables.base import Array, Indices, Text
from conjucheck.inputs.tables.grid import NoHeaderError, which_mark
from conjucheck.text import counted

_NETCDF = {".nc", ".nc4", ".netcdf", ".cdf", ".h5", ".hdf5"}
_CHAIN = ("chain", ".chain", "chain__", "chain_id", "chains")
_DRAW = (".iteration", "iteration", "iter", "iter__", "draw", ".draw", "draw__")
_WARM_UP = ("warmup", "tune")
_USUAL_NAMES = {*_CHAIN, *_DRAW, "lp__", "sigma"}
_SETTING = re.compile(r"#\s*(\w+)\s*=\s*(\w+)")


def read_draws(*paths: FilePath, **options: Unpack[TableOptions]) -> Any:
    """Read draws for `compare`: a DataTree, a dict of (chain, draw, ...) arrays, or one array.

    Several files of one format are further chains. Saved warm-up draws are left out.
    """
    files = [existing_file(path) for path in paths]
    if not files:
        raise InputError("Expected at least one file of draws, got none.")
    for position, file in enumerate(files):
        if any(file.samefile(earlier) for earlier in files[:position]):
            raise InputError(f"{file} is given twice. The same draws must not count twice.")
    budget = MAX_VALUES // len(files)
    parts = [_read_one(file, budget, options) for file in files]
    if len(parts) == 1:
        return parts[0]
    for file, part in zip(files, parts, strict=True):
        if _outline(part) != _outline(parts[0]):
            raise InputError(
                f"Expected chains that are alike, but {files[0]} holds {_outline(parts[0])} "
                f"and {file} holds {_outline(part)}."
            )
    return _as_further_chains(parts)


def _read_one(file: Path, budget: int, options: TableOptions) -> Any:
    suffix = file.suffix.lower()
    if suffix in _NETCDF:
        return _read_netcdf(file, budget)
    if suffix in {".npy", ".npz"}:
        return _read_numpy(file, budget)
    return _read_table(file, budget, options)


def _outline(part: Any) -> str:
    """What must be the same in every file."""
    if isinstance(part, np.ndarray):
        return f"an array of shape {part.shape}"
    variables = part if isinstance(part, dict) else part["posterior"].data_vars
    shapes = {values.shape[1:] for values in variables.values()}
    lengths = " or ".join(sorted({f"{shape[0]:,}" for shape in shapes if shape}))
    kind = "" if isinstance(part, dict) else "netCDF "
    return f"{kind}chains of {lengths} draws of {', '.join(sorted(map(str, variables)))}"


def _as_further_chains(parts: Sequence[Any]) -> Any:
    try:
        if isinstance(parts[0], np.ndarray):
            return np.concatenate(parts) if parts[0].ndim > 2 else np.stack(parts)
        if isinstance(parts[0], dict):
            one_chain = any(values.ndim == 1 for values in parts[0].values())
            join = np.stack if one_chain else np.concatenate
            return {name: join([part[name] for part in parts]) for name in parts[0]}
        import xarray as xr

        groups = {name: group.to_dataset() for name, group in parts[0].children.items()}
        for name in [name for name, group in groups.items() if "chain" in group.dims]:
            datasets = [part[name].to_dataset() for part in parts]
            groups[name] = xr.concat(datasets, "chain", data_vars="minimal", join="exact")
        return xr.DataTree.from_dict(groups)
    except (KeyError, ValueError) as error:
        raise InputError(f"The files of draws do not hold the same variables: {error}") from None


def _refuse_past(budget: int, values: int, file: Path) -> None:
    if values > budget:
        raise InputError(
            f"{file} holds over {budget:,} values; the limit for all files together is "
            f"{MAX_VALUES:,}. Thin the draws, or save only the weights and sigma."
        )


def _read_netcdf(file: Path, budget: int) -> Any:
    import xarray as xr

    engine = "scipy" if _starts_with(file, b"CDF") else "h5netcdf"  # netCDF 3, or 4
    with (
        unreadable(file, "netCDF", ValueError, KeyError, TypeError),
        xr.open_datatree(file, engine=engine, decode_times=False, decode_timedelta=False) as tree,
    ):
        if tree.children and "posterior" not in tree.children:
            raise InputError(f"{file}: expected a posterior group, got {', '.join(tree.children)}.")
        groups = {"posterior": tree.children.get("posterior", tree).to_dataset()}
        if "draw" not in groups["posterior"].dims:
            found = ", ".join(map(str, groups["posterior"].dims)) or "none"
            raise InputError(f"{file}: expected the dimensions chain and draw, got {found}.")
        extras = {
            "sample_stats": ["diverging"],
            "predictions": ["f_star", "t_star"],
            "constant_data": ["Phi_star"],
        }
        for name, variables in extras.items():
            if present := [v for v in variables if v in tree.children.get(name, ())]:
                groups[name] = tree[name].to_dataset()[present]
        _refuse_past(budget, sum(v.size for g in groups.values() for v in g.values()), file)
        for name, group in groups.items():
            if "draw" in group.dims:
                with_chain = group if "chain" in group.dims else group.expand_dims("chain")
                groups[name] = with_chain.transpose("chain", "draw", ...)
        return xr.DataTree.from_dict({name: group.load() for name, group in groups.items()})


def _read_numpy(file: Path, budget: int) -> Array | dict[str, Array]:
    with unreadable(file, "a NumPy file of numbers", ValueError, EOFError, zipfile.BadZipFile):
        if not _starts_with(file, b"PK"):
            mapped = np.lib.format.open_memmap(file, mode="r")  # reads no data, and no pickle
            _refuse_past(budget, mapped.size, file)
            return np.array(mapped)
        with file.open("rb") as stream, np.load(stream, allow_pickle=False) as archive:
            _refuse_past(budget, sum(item.file_size for item in archive.zip.infolist()) // 8, file)
            return {name: np.asarray(archive[name]) for name in archive}


def _starts_with(file: Path, signature: bytes) -> bool:
    with unreadable(file, "draws"), file.open("rb") as stream:
        return stream.read(len(signature)) == signature


def _read_table(file: Path, budget: int, options: TableOptions) -> Any:
    try:
        table = open_table(file, _USUAL_NAMES, options, "draws")
    except NoHeaderError:
        return _read_bare_table(file, budget, options)
    columns, places = _columns(table, file, budget)
    by_role = {name.casefold(): name for name in columns}
    chain, draw, warm_up = (
        next((columns.pop(by_role[name]) for name in names if name in by_role), None)
        for names in (_CHAIN, _DRAW, _WARM_UP)
    )
    keep = np.arange(len(places)) >= _stan_rows_to_skip(file, table, options)
    if warm_up is not None:
        keep &= warm_up == 0
    if not keep.any():
        raise InputError(f"{file}: expected draws after the warm-up, got none.")
    order = np.flatnonzero(keep)[_by_chain(table, places[keep], *_kept(keep, chain, draw))]
    labels = {name for name in columns if name.casefold() in {*_CHAIN, *_DRAW}}
    return {name: values[order] for name, values in columns.items() if name not in labels}


def _kept(keep: Any, chain: Array | None, draw: Array | None) -> tuple[Array, Array | None]:
    return (
        np.zeros(keep.sum()) if chain is None else chain[keep],
        None if draw is None else draw[keep],
    )


def _read_bare_table(file: Path, budget: int, options: TableOptions) -> Array:
    """Rows of numbers alone, as np.savetxt writes them, are one chain."""
    table = open_table(file, (), options | {"no_header": True}, "draws")
    values = np.column_stack(list(_columns(table, file, budget)[0].values()))
    if np.isnan(values[0, 0]) and np.array_equal(values[0, 1:], range(values.shape[1] - 1)):
        return values[1:, 1:]  # pandas numbered the rows and the columns
    return values[1:] if np.array_equal(values[0], range(values.shape[1])) else values


def _columns(table: Table, file: Path, budget: int) -> tuple[dict[str, Array], Indices]:
    """Every named column that holds numbers. A gap is kept as NaN, which fails the check."""
    named = {position: name for position, name in enumerate(table.header) if name}
    if twice := [name for name in set(named.values()) if table.header.count(name) > 1]:
        raise InputError(f"{file}: two columns are called {min(twice)!r}.")
    parts: dict[int, list[Array]] = {position: [] for position in named}
    first_word: dict[int, tuple[int, str]] = {}
    chain_codes: dict[str, int] = {}
    places, rows = [], 0
    for block in table.blocks(list(named)):
        places.append(block.places)
        rows += len(block.places)
        _refuse_past(budget, rows * len(named), file)
        for position, cells in block.cells.items():
            if isinstance(cells, Text):
                role, labels = named[position].casefold(), [c.strip() for c in cells.labels]
                values, words = table.spelling.numbers(labels)
                if role in _CHAIN and words:
                    values[:], words = (
                        [chain_codes.setdefault(c, len(chain_codes)) for c in labels],
                        [],
                    )
                for word in words:
                    values[word] = {"true": 1, "false": 0}.get(labels[word].casefold(), np.nan)
                strays = np.isin(cells.codes, [word for word in words if np.isnan(values[word])])
                if strays.any():
                    row = strays.argmax()
                    first_word.setdefault(position, (block.places[row], labels[cells.codes[row]]))
                cells = values[cells.codes]
            parts[position].append(cells)
    if not rows:
        raise InputError(f"{file}: expected rows of draws, got none.")
    columns = {position: np.concatenate(parts.pop(position)) for position in named}
    for position, (place, word) in first_word.items():
        if AMBIGUOUS.fullmatch(word):
            raise InputError(f"{table.at(place)}: {which_mark(word)}")
        if not np.isnan(columns.pop(position)).all():
            raise InputError(
                f"{table.at(place)}: expected a number in column {named[position]!r}, "
                f"got {word[:40]!r}."
            )
    return {named[position]: values for position, values in columns.items()}, np.concatenate(places)


def _by_chain(table: Table, places: Indices, chain: Array, draw: Array | None) -> Indices:
    """The rows as a (chain, draw) grid, however they are sorted."""
    for name, labels in {"chain": chain, "draw": draw}.items():
        if labels is not None and np.isnan(labels).any():
            raise InputError(
                f"{table.at(places[np.isnan(labels).argmax()])}: the {name} is missing."
            )
    ids, counts = np.unique(chain, return_counts=True)
    if counts.min() != counts.max():
        short, long = counts.argmin(), counts.argmax()
        raise InputError(
            f"{table.name}: expected chains of equal length, but chain {ids[short]:g} has "
            f"{counted(int(counts[short]), 'draw')} and chain {ids[long]:g} has {counts[long]:,}."
        )
    order = np.lexsort((chain,) if draw is None else (draw, chain)).reshape(len(ids), -1)
    if draw is not None and (repeats := np.diff(draw[order]) == 0).any():
        row = order[:, 1:][repeats][0]
        raise InputError(
            f"{table.at(places[row])}: draw {draw[row]:g} occurs twice in one chain. Expected a "
            "column for each variable, and a column called chain if there are several chains."
        )
    return order


def _stan_rows_to_skip(file: Path, table: Table, options: TableOptions) -> int:
    """How many first rows are no draws, by the settings that Stan writes as comments."""
    if table.unit != "line" or "lp__" not in table.header:
        return 0
    with open_text(file, options.get("encoding", "utf-8")) as (text, _):
        comments = takewhile(lambda line: line.startswith("#") or not line.strip(), text)
        settings = dict(match.groups() for line in comments if (match := _SETTING.match(line)))
    method = settings.get("method", "sample")
    if method in {"optimize", "diagnose"}:
        raise InputError(f"{file} holds the output of Stan's {method} method, which has no draws.")
    if method == "variational":
        return 1  # the mean of the approximation
    if (
        settings.get("save_warmup") not in {"1", "true"}
        or settings.get("algorithm") == "fixed_param"
    ):
        return 0
    warm_up, thin = (
        settings.get("num_warmup", settings.get("warmup", "")),
        settings.get("thin", "1"),
    )
    if not (warm_up.isdecimal() and thin.isdecimal() and int(thin)):
        raise InputError(f"{file} holds warm-up draws (save_warmup), but does not say how many.")
    return math.ceil(int(warm_up) / int(thin))
