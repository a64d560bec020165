"""Draws as ArviZ saves them. Groups that no check uses are never opened."""

from pathlib import Path

import h5netcdf  # type: ignore[import-untyped]
import xarray as xr

from conjucheck.errors import InputError
from conjucheck.inputs.files import unreadable
from conjucheck.inputs.limits import require_room

_BESIDE_POSTERIOR = {
    "sample_stats": ["diverging"],
    "predictions": ["f_star", "t_star"],
    "constant_data": ["Phi_star"],
}


def read_netcdf(file: Path, budget: int) -> xr.DataTree:
    with (
        unreadable(file, "netCDF 4", ValueError, KeyError, TypeError),
        h5netcdf.File(file, "r", decode_vlen_strings=True, phony_dims="access") as root,
    ):
        if root.groups and "posterior" not in root.groups:
            raise InputError(f"{file}: expected a posterior group, got {', '.join(root.groups)}.")
        groups = {"posterior": _open(root.groups.get("posterior", root))}
        if "draw" not in groups["posterior"].dims:
            found = ", ".join(map(str, groups["posterior"].dims)) or "none"
            raise InputError(f"{file}: expected the dimensions chain and draw, got {found}.")
        for name, variables in _BESIDE_POSTERIOR.items():
            group = root.groups.get(name)
            if group is not None and (present := [v for v in variables if v in group.variables]):
                groups[name] = _open(group)[present]
        require_room(budget, sum(v.size for g in groups.values() for v in g.values()), file)
        return xr.DataTree.from_dict({name: _by_chain(g.load()) for name, g in groups.items()})


def _open(group: h5netcdf.Group) -> xr.Dataset:
    store = xr.backends.H5NetCDFStore(group)
    return xr.open_dataset(store, decode_times=False, decode_timedelta=False)


def _by_chain(group: xr.Dataset) -> xr.Dataset:
    if "draw" not in group.dims:
        return group
    with_chain = group if "chain" in group.dims else group.expand_dims("chain")
    return with_chain.transpose("chain", "draw", ...)
