"""Threads over blocks of rows.

On a narrow matrix BLAS gains little from its own threads, and on a busy machine waking them for
each small product costs far more than the product. So each thread takes whole parts instead.
"""

import threading
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

_NARROW = 256  # wider products keep BLAS's own threads busy
_MAX_THREADS = 8

_blas_setting = threading.Lock()  # two callers must not restore each other's limit


def map_in_threads[P, T](work: Callable[[P], T], parts: Sequence[P], dim: int) -> list[T]:
    """On as many threads as BLAS was allowed."""
    if len(parts) < 2 or dim > _NARROW or not _blas_setting.acquire(blocking=False):
        return list(map(work, parts))
    try:
        from concurrent.futures import ThreadPoolExecutor

        threads = max((library["num_threads"] for library in _blas().info()), default=1)
        with _blas().limit(limits=1), ThreadPoolExecutor(min(threads, _MAX_THREADS)) as pool:
            return list(pool.map(work, parts))
    finally:
        _blas_setting.release()


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
