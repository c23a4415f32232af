"""One record in one zip file: a JSON document, and NumPy arrays of numbers."""

import io
import json
import os
import uuid
import zipfile
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from .codec import decode, encode

VERSION = 2  # any change to a record raises it
_DOCUMENT = "posi_toolkit.json"
_HEADER = 64  # bytes, within which a zip file names its first member


def write_record(path: Any, record: Any) -> None:
    """Replace the file whole, or leave it as it was."""
    arrays: list[Any] = []
    document, path = {"version": VERSION, "result": encode(record, arrays)}, _as_path(path).resolve()
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    if (path.exists() and not path.is_file()) or not path.parent.is_dir():
        raise InputError(f"path must name a file in a folder that exists, which {str(path)!r} does not.")
    try:
        with draft.open("xb") as file:
            with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
                archive.writestr(_DOCUMENT, json.dumps(document, separators=(",", ":"), allow_nan=False))
                for position, values in enumerate(arrays):
                    np.save(buffer := io.BytesIO(), values, allow_pickle=False)
                    archive.writestr(f"{position}.npy", buffer.getvalue())
            file.flush()
            os.fsync(file.fileno())
        if path.exists():  # a private file stays private
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def read_record(path: Any, records: Mapping[str, type], check: Callable[[Any], Any]) -> Any:
    """The record in a file, made of `records`. `check` raises if it is not whole."""
    name = repr(str(path))
    with _as_path(path).open("rb") as file:
        if _DOCUMENT.encode() not in file.read(_HEADER) and not _holds_document(file):
            raise InputError(f"{name} is not a saved posi_toolkit result. Pass a file that save() wrote.")
        try:
            archive = zipfile.ZipFile(file)
            document = json.loads(archive.read(_DOCUMENT))
            if (version := document["version"]) <= VERSION:
                check(record := decode(document["result"], partial(_read_array, archive), records))
                return record
        except Exception as error:  # damage can show as any of them
            raise InputError(
                f"{name} is damaged or incomplete ({error!r}). Copy or save it again."
            ) from error
    raise InputError(
        f"{name} was saved by a newer posi_toolkit, in format {version}, not {VERSION}. Upgrade it."
    )


def _holds_document(file: Any) -> bool:
    try:
        return _DOCUMENT in zipfile.ZipFile(file).namelist()
    except (zipfile.BadZipFile, OSError, ValueError, NotImplementedError):
        return False


def _read_array(archive: zipfile.ZipFile, position: int) -> Any:
    # Reading a member whole is what verifies its checksum.
    return np.lib.format.read_array(io.BytesIO(archive.read(f"{position}.npy")), allow_pickle=False)


def _as_path(path: Any) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"path must be a file's name or a Path, not a {type(path).__name__}.")
    return Path(path).expanduser()
