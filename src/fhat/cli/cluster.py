"""`--scheduler`: a client of a Dask cluster that the user has started."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from fhat.errors import SettingError, optional_module

_PATIENCE_SECONDS = 10


@contextmanager
def connected(address: str | None) -> Iterator[Any]:
    if address is None:
        yield None
        return
    if not address.strip():  # Given no address, Dask would start a cluster of its own.
        raise SettingError("--scheduler is empty. Give an address such as tcp://host:8786.")
    distributed = optional_module("distributed", "dask", "--scheduler")
    try:
        client = distributed.Client(address, timeout=_PATIENCE_SECONDS, set_as_default=False)
        client.wait_for_workers(1, timeout=_PATIENCE_SECONDS)
    except (OSError, ValueError) as error:
        raise SettingError(
            f"No Dask workers answer at {address} ({error}). Start `dask scheduler` and "
            "`dask worker`, or omit --scheduler."
        ) from None
    with client:
        yield client
