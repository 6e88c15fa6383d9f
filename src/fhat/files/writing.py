"""Writes a file whole, or not at all."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from fhat.errors import FileError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is complete and on the disk."""
    target = Path(path).expanduser()
    try:
        if target.exists() and not target.is_file():  # A pipe or a device must not be replaced.
            with target.open("wb") as file:
                yield file
            return
        target = target.resolve()
        draft = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.part")
        try:
            with draft.open("xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                draft.chmod(target.stat().st_mode)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise FileError(
            f"Cannot write {path}: {error.strerror}. Choose a folder that you can write to."
        ) from None
