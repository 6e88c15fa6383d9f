"""Spreads independent tasks over the thread pool, or over the workers of a Dask client."""

import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any, TypeAlias, TypeVar

from fhat.errors import FhatError, SettingError
from fhat.numerics.threads import as_pool_task, parallel_map, thread_count

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Result = TypeVar("Result")
# Given `function` and items, yields `function(shared, item)` for each, in order.
Runner: TypeAlias = Callable[[Callable[[Any, Any], Any], Iterable[Any]], Iterator[Any]]

_TASKS_PER_THREAD = 8  # in flight at once, which bounds the memory that waiting results hold


def spread(
    function: Callable[[Shared, Item], Result],
    shared: Shared,
    items: Iterable[Item],
    executor: Any = None,
) -> Iterator[Result]:
    """Yield `function(shared, item)` for each item, in order.

    `function` must depend on nothing but its arguments, so that a task gives the same result
    wherever, and however often, it runs.
    """
    with sharing(shared, executor) as run:
        yield from run(function, items)


@contextmanager
def sharing(shared: Any, executor: Any) -> Iterator[Runner]:
    """Send a value to the workers once, for any number of runs."""
    if executor is None:
        yield partial(_on_threads, shared)
        return
    if not all(hasattr(executor, name) for name in ("submit", "cancel", "nthreads")):
        raise SettingError(
            f"`executor` is a {type(executor).__name__}. Pass a Dask client, or omit it."
        )
    # As a task, not scattered: the scheduler can then give it again to replace a lost worker.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        sent = executor.submit(_Sealed(shared).itself, pure=False)
    try:
        yield partial(_on_cluster, executor, sent)
    finally:
        sent.release()


def _on_threads(shared: Any, function: Callable[..., Any], items: Iterable[Any]) -> Iterator[Any]:
    waiting = iter(items)
    while batch := list(islice(waiting, _TASKS_PER_THREAD * thread_count())):
        yield from parallel_map(partial(function, shared), batch)


def _on_cluster(
    client: Any, sent: Any, function: Callable[..., Any], items: Iterable[Any]
) -> Iterator[Any]:
    from distributed import KilledWorker

    room = _TASKS_PER_THREAD * max(sum(client.nthreads().values()), 1)
    running: deque[Any] = deque()
    try:
        for item in items:
            running.append(client.submit(_run, sent, _Sealed((function, item)), pure=False))
            if len(running) == room:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    except KilledWorker as error:
        raise FhatError(f"Workers keep dying on one task. Give them more memory. {error}") from None
    finally:
        if running:
            client.cancel(list(running))


class _Sealed:
    """Keeps Dask from looking for tasks inside a value, and from rebuilding its dataclasses."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def itself(self) -> "_Sealed":
        return self


def _run(shared: _Sealed, task: _Sealed) -> Any:
    function, item = task.value
    with as_pool_task():
        return function(shared.value, item)
