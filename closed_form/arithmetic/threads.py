"""Threads over blocks of rows.

On a narrow matrix BLAS gains little from its own threads, and on a busy machine waking them for
each small product costs far more than the product. So each thread takes whole parts instead.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

_NARROW = 256  # wider products keep BLAS's own threads busy
_MAX_THREADS = 8

_blas_setting = threading.Lock()  # two callers must not restore each other's limit


@contextmanager
def one_blas_thread(dim: int) -> Iterator[int]:
    """Hold BLAS to one thread for narrow matrices, and give the number of threads that frees."""
    if dim > _NARROW or not _blas_setting.acquire(blocking=False):
        yield 1
        return
    try:
        threads = max((library["num_threads"] for library in _blas().info()), default=1)
        with _blas().limit(limits=1):
            yield threads
    finally:
        _blas_setting.release()


def map_in_threads[P, T](work: Callable[[P], T], parts: Sequence[P], dim: int) -> list[T]:
    """On as many threads as BLAS was allowed."""
    if len(parts) < 2:
        return list(map(work, parts))
    from concurrent.futures import ThreadPoolExecutor

    with one_blas_thread(dim) as threads:
        if threads == 1:
            return list(map(work, parts))
        with ThreadPoolExecutor(min(threads, _MAX_THREADS)) as pool:
            return list(pool.map(work, parts))


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
