"""The `fhat` command."""

from contextvars import ContextVar

COMMAND: ContextVar[str] = ContextVar("command", default="")  # as typed, for a report to show
