"""Spreads independent tasks over the thread pool, or over the workers of a Dask client."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from fhat.errors import SettingError
from fhat.numerics.threads import parallel_map, thread_count

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Result = TypeVar("Result")

_TASKS_PER_THREAD = 8  # in flight at once, which bounds the memory that waiting results hold


def spread(
    function: Callable[[Shared, Item], Result],
    shared: Shared,
    items: Iterable[Item],
    executor: Any = None,
) -> Iterator[Result]:
    """Yield `function(shared, item)` for each item, in order.

    `function` must be importable by name, and depend on nothing but its arguments, so that a
    task gives the same result wherever, and however often, it runs.
    """
    if executor is not None:
        yield from _on_cluster(function, shared, items, executor)
        return
    waiting = iter(items)
    while batch := list(islice(waiting, _TASKS_PER_THREAD * thread_count())):
        yield from parallel_map(partial(function, shared), batch)


def _on_cluster(
    function: Callable[[Any, Any], Result], shared: Any, items: Iterable[Any], client: Any
) -> Iterator[Result]:
    if not all(hasattr(client, name) for name in ("submit", "scatter", "nthreads")):
        raise SettingError(
            f"`executor` is a {type(client).__name__}. Pass a dask.distributed.Client, or omit it."
        )
    # As a task, not scattered: the scheduler can then give it again to replace a lost worker.
    sent = client.submit(_Sealed(shared).open, pure=False)
    room = _TASKS_PER_THREAD * max(sum(client.nthreads().values()), 1)
    running: deque[Any] = deque()
    try:
        for item in items:
            running.append(client.submit(function, sent, item, pure=False))
            if len(running) == room:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        client.cancel([sent, *running])


class _Sealed:
    """Keeps Dask from looking for tasks inside a value, and from rebuilding its dataclasses."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def open(self) -> Any:
        return self.value
