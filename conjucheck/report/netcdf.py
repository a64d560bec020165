"""draws.nc, built in memory: HDF5 does not survive a full disk."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from conjucheck.report.files import DRAWS_MARK
from conjucheck.result import SCHEMA_VERSION, jsonable
from conjucheck.text import printable


def netcdf_bytes(draws: xr.DataTree) -> memoryview:
    """The draws as `arviz.from_netcdf` reads them, marked as ours."""
    tree = xr.DataTree.from_dict(
        {node.path: _storable(node.to_dataset()) for node in draws.subtree}
    )
    tree.attrs[DRAWS_MARK] = SCHEMA_VERSION
    return tree.to_netcdf(engine="h5netcdf")


def _storable(group: xr.Dataset) -> xr.Dataset:
    """Escape what HDF5 cannot hold: a NUL in a label, and attributes other than text or numbers."""
    labels = {
        name: (coord.dims, np.array([printable(str(label)) for label in coord.values], dtype=str))
        for name, coord in group.coords.items()
        if coord.dtype.kind in "OU" and coord.ndim == 1
    }
    stored = group.assign_coords(labels).drop_encoding().drop_attrs()
    return stored.assign_attrs(_storable_attributes(group.attrs))


def _storable_attributes(attributes: Mapping[Any, Any]) -> dict[str, Any]:
    return {
        str(key): value if type(value) in (str, float) else json.dumps(jsonable(value), default=str)
        for key, value in attributes.items()
    }
