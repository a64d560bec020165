"""Draws as samplers save them: netCDF, CmdStan CSV, NumPy files and plain tables."""

import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from conjucheck.errors import InputError
from conjucheck.inputs.draws.table import read_table
from conjucheck.inputs.files import FilePath, existing_file, unreadable
from conjucheck.inputs.limits import MAX_VALUES, require_room
from conjucheck.inputs.tables.base import Array, TableOptions

_NETCDF = {".nc", ".nc4", ".netcdf", ".cdf", ".h5", ".hdf5"}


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
        from conjucheck.inputs.draws.netcdf import read_netcdf

        return read_netcdf(file, budget)
    if suffix in {".npy", ".npz"}:
        return _read_numpy(file, budget)
    return read_table(file, budget, options)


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


def _read_numpy(file: Path, budget: int) -> Array | dict[str, Array]:
    with unreadable(file, "a NumPy file of numbers", ValueError, EOFError, zipfile.BadZipFile):
        if file.suffix.lower() == ".npy":
            mapped = np.lib.format.open_memmap(file, mode="r")  # reads no data, and no pickle
            require_room(budget, mapped.size, file)
            return np.array(mapped)
        with zipfile.ZipFile(file) as packed:
            require_room(budget, sum(item.file_size for item in packed.infolist()) // 8, file)
        with np.load(file, allow_pickle=False) as archive:
            return {name: np.asarray(archive[name]) for name in archive}
