"""A progress bar that stays out of the way of short runs."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Any

from fhat.display.text import printable

_QUIET_SECONDS = 1.0


class Bar:
    """Safe to advance from any thread. It appears once a run has lasted a second."""

    def __init__(self, total: int, shown: bool) -> None:
        self._total, self._done, self._label = total, 0, ""
        self._due = monotonic() + _QUIET_SECONDS if shown else float("inf")
        self._lock = threading.Lock()
        self._display: Any = None

    def at(self, done: int, label: str) -> None:
        self._done, self._label = done, printable(label)
        self.advance(0)

    def advance(self, steps: int = 1) -> None:
        with self._lock:
            self._done += steps
            if self._display is None and monotonic() > self._due:
                self._display = self._start()
            if self._display is not None:
                task = self._display.task_ids[0]
                self._display.update(task, completed=self._done, description=self._label)

    def close(self) -> None:
        if self._display is not None:
            self._display.stop()

    def _start(self) -> Any:
        from rich import console, progress

        display = progress.Progress(
            progress.TextColumn("{task.description:<14}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            console=console.Console(stderr=True),
            transient=True,
        )
        display.add_task(self._label, total=self._total)
        display.start()
        return display


@contextmanager
def progress_bar(total: int, shown: bool | None = None) -> Iterator[Bar]:
    """By default it is shown only in a terminal or a notebook."""
    if shown is None:
        shown = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    bar = Bar(total, shown)
    try:
        yield bar
    finally:
        bar.close()
