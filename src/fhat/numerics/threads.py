"""The one thread pool.

Work is cut into pieces that do not depend on the number of threads, and results are combined in
order, so an answer is the same on any number of them.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

from fhat.errors import SettingError

Item = TypeVar("Item")
Result = TypeVar("Result")

_CACHED_VALUES = 1 << 18  # 2 MB of float64: stays in the cache, yet spends little time in Python
_MOST_PIECES = 16

_worker = threading.local()
_requested: int | None = None


def set_threads(threads: int | None) -> None:
    """Use this many threads from now on. `None` uses every core that the process may run on."""
    global _requested
    if threads is not None and (not isinstance(threads, int) or threads < 1):
        raise SettingError(f"threads={threads!r} is not a whole number from 1 up.")
    _requested = threads


def thread_count() -> int:
    if _requested:
        return _requested
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """Keyed by process, because a forked child does not inherit its parent's threads."""
    return ThreadPoolExecutor(threads, thread_name_prefix="fhat")


class _BlasLimit:
    """Holds BLAS to one thread while any caller is spreading work over the pool."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._controller: Any = None
        self._limit: Any = None

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._lock:
            if self._controller is None:
                import scipy.linalg  # noqa: F401  Loads SciPy's own BLAS, so that it is found too.
                from threadpoolctl import ThreadpoolController

                self._controller = ThreadpoolController()
            if self._users == 0:
                self._limit = self._controller.limit(limits=1, user_api="blas")
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if self._users == 0:
                    self._limit.restore_original_limits()


single_blas_thread = _BlasLimit().held


def stop_if_cancelled() -> None:
    """Call between the steps of a long task, so that Ctrl-C or a sibling's error ends it soon."""
    stop = getattr(_worker, "stop", None)
    if stop is not None and stop.is_set():
        raise CancelledError


@contextmanager
def as_pool_task() -> Iterator[None]:
    """Work on this thread as on one of the pool's, and so round the same way."""
    _worker.stop = None
    try:
        with single_blas_thread():
            yield
    finally:
        del _worker.stop


def parallel_map(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`[function(item) for item in items]` on the pool. Inside a pool task it runs in place."""
    work = list(items)
    if len(work) < 2 or hasattr(_worker, "stop"):
        results = []
        for item in work:
            stop_if_cancelled()
            results.append(function(item))
        return results

    stop = threading.Event()

    def run(item: Item) -> Result:
        _worker.stop = stop
        stop_if_cancelled()
        return function(item)

    with single_blas_thread():
        pool = _pool(thread_count(), os.getpid())
        futures = [pool.submit(run, item) for item in work]
        try:
            return [future.result() for future in futures]
        except BaseException:
            stop.set()
            wait(futures)
            raise


def block_rows(columns: int) -> int:
    """How many rows of this width to handle at a time."""
    return min(max(_CACHED_VALUES // max(columns, 1), 1024), 16384)


def row_blocks(start: int, stop: int, size: int) -> list[slice]:
    return [slice(first, min(first + size, stop)) for first in range(start, stop, size)]


def map_pieces(function: Callable[[list[slice]], Result], rows: int, size: int) -> list[Result]:
    """Cut the rows into blocks of `size`, and give each task a run of consecutive blocks."""
    blocks = row_blocks(0, rows, size)
    if len(blocks) < 4:
        return [function(blocks)]
    run = max(2, -(-len(blocks) // _MOST_PIECES))
    return parallel_map(function, (blocks[at : at + run] for at in range(0, len(blocks), run)))


def map_blocks(function: Callable[[slice], Result], rows: int, size: int) -> list[Result]:
    """`function` of each block of `size` rows, in order."""
    pieces = map_pieces(lambda blocks: [function(block) for block in blocks], rows, size)
    return [result for piece in pieces for result in piece]
