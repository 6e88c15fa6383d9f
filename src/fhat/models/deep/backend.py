"""PyTorch: whether it is there, which device it runs on, and how it shares the processor."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeAlias

from fhat.core.settings import refuse
from fhat.errors import SettingError, optional_module
from fhat.numerics.arrays import Array, is_sparse

Tensor: TypeAlias = Any


def require(module: str) -> Any:
    return optional_module(module, "deep", "A neural network")


def device_name(name: str, value: Any) -> str:
    """The check for a `device` setting."""
    text = str(value).casefold()
    if not re.fullmatch(r"auto|cpu|mps|cuda(:(0|[1-9]\d{0,2}))?", text):
        raise refuse(name, value, '"auto", "cpu", "cuda", "cuda:1" and so on, or "mps"')
    return text


def gpus() -> list[str]:
    torch = require("torch")
    cards = [f"cuda:{number}" for number in range(torch.cuda.device_count())]
    return ["cuda", *cards] if cards else ["mps"] * torch.backends.mps.is_available()


def settle_device(wanted: str) -> str:
    found = [*gpus(), "cpu"]
    if wanted != "auto" and wanted not in found:
        raise SettingError(
            f'device="{wanted}" was asked for, but PyTorch finds no such GPU here. '
            'Use device="auto", which takes a GPU only if there is one.'
        )
    return found[0] if wanted == "auto" else wanted


def to_tensor(values: Array, device: str) -> Tensor:
    """A dense array, whose memory the tensor may share, or a SciPy CSR matrix."""
    import torch

    if is_sparse(values):
        return SparseRows(values, device)
    return torch.from_numpy(values) if device == "cpu" else torch.from_numpy(values).to(device)


@dataclass(frozen=True)
class SparseRows:
    """A sparse matrix with a tensor's `t` and `mm`. PyTorch's own is several times slower."""

    matrix: Any  # SciPy's CSR
    device: str

    def t(self) -> "SparseRows":
        return SparseRows(self.matrix.T.tocsr(), self.device)

    def mm(self, dense: Tensor) -> Tensor:
        from torch.nn.functional import embedding_bag

        parts = self.matrix.indices, self.matrix.indptr, self.matrix.data
        columns, starts, values = (to_tensor(part, self.device) for part in parts)
        return embedding_bag(
            columns, dense, starts, mode="sum", per_sample_weights=values, include_last_offset=True
        )


class _ThreadLimit:
    """Holds PyTorch to the calling thread, since its own threads would reorder sums.

    Work is spread by fhat's pool instead, in pieces that do not depend on the number of threads.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._outside = 1

    @contextmanager
    def held(self) -> Iterator[None]:
        torch = require("torch")
        with self._lock:
            # The question also sets a new thread up, which would otherwise undo the limit later.
            threads = torch.get_num_threads()
            self._outside = self._outside if self._users else threads
            self._users += 1
            torch.set_num_threads(1)
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                torch.set_num_threads(self._outside)


single_torch_thread = _ThreadLimit().held
