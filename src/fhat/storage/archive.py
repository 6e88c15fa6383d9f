"""The zip file: a manifest, one JSON document, and its arrays."""

import hashlib
import io
import json
import os
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

import fhat
from fhat.errors import FileError
from fhat.files.writing import replacing
from fhat.numerics.arrays import Array

FORMAT = "fhat model"
VERSION = 1
_MOST_EXPANSION = 100  # fhat stores its members uncompressed; this allows for zipping them again.


def write_archive(path: str | os.PathLike[str], document: Any, arrays: Sequence[Array]) -> None:
    digest = hashlib.sha256()
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:

        def add(name: str, content: bytes | memoryview) -> None:
            digest.update(content)
            archive.writestr(zipfile.ZipInfo(name), content)  # No date: equal fits, equal files.

        add("model.json", json.dumps(document, allow_nan=False, separators=(",", ":")).encode())
        for place, array in enumerate(arrays):
            np.save(buffer := io.BytesIO(), array, allow_pickle=False)
            add(f"arrays/{place}.npy", buffer.getbuffer())
        manifest = {
            "format": FORMAT,
            "version": VERSION,
            "written_by": f"fhat {fhat.__version__}",
            "arrays": len(arrays),
            "sha256": digest.hexdigest(),
        }
        add("manifest.json", json.dumps(manifest, indent=2).encode())


def read_archive(path: str | os.PathLike[str]) -> tuple[Any, list[Array]]:
    """Raises `FileError` for what it recognises, and any other error for damage."""
    try:
        file = Path(path).expanduser().open("rb")
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    foreign = FileError(f"{path} is not an fhat model. Load a file that fh.save or --save wrote.")
    with file:
        if file.read(2) != b"PK":
            raise foreign
        with zipfile.ZipFile(file) as archive:
            if "manifest.json" not in archive.namelist():
                raise foreign
            room = _MOST_EXPANSION * os.fstat(file.fileno()).st_size + 10**7
            if sum(member.file_size for member in archive.infolist()) > room:
                raise ValueError(f"it unpacks to over {_MOST_EXPANSION} times its size")
            manifest = json.loads(archive.read("manifest.json"))
            if manifest.get("format") != FORMAT:
                raise foreign
            if manifest["version"] > VERSION:
                raise FileError(
                    f"{path} has format version {manifest['version']}, from a newer fhat; this "
                    f"one reads up to version {VERSION}. Upgrade fhat."
                )
            contents = [archive.read("model.json")]
            contents += (archive.read(f"arrays/{at}.npy") for at in range(manifest["arrays"]))
    digest = hashlib.sha256()
    for content in contents:
        digest.update(content)
    if digest.hexdigest() != manifest["sha256"]:
        raise ValueError("its contents do not match their checksum")
    arrays = [
        np.lib.format.read_array(io.BytesIO(each), allow_pickle=False) for each in contents[1:]
    ]
    for array in arrays:
        array.flags.writeable = False
    return json.loads(contents[0]), arrays
