"""Arrays with a JSON description in one safetensors file, as taggers and checkpoints are kept."""

import hashlib
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from jaxtag._utils.errors import JaxtagError
from jaxtag._utils.files import PathLike, reading, require_known_version
from jaxtag._utils.writing import write_atomically

Arrays = dict[str, np.ndarray]


def write_tensors(
    path: PathLike, kind: str, version: int, arrays: Arrays, description: Any
) -> None:
    """Write atomically. ``kind`` and ``version`` name the format of the description."""
    arrays = {name: np.asarray(values, order="C") for name, values in arrays.items()}
    text = json.dumps(description)
    header = {
        "format": f"jaxtag-{kind}",
        "version": str(version),
        "description": text,
        "sha256": _digest(arrays, text),
    }
    write_atomically(path, safetensors.numpy.save(arrays, header))


def holds_tensors(path: PathLike) -> bool:
    """Such a file begins with the length of its JSON header."""
    with Path(path).open("rb") as file:
        return file.read(10)[8:] == b'{"'


def read_tensors(
    path: PathLike,
    kind: str,
    version: int,
    migrations: Mapping[int, Callable[[Arrays, Any], tuple[Arrays, Any]]] | None = None,
) -> tuple[Arrays, Any]:
    """The arrays and the description of a file of at most this version. Nothing in it is run.

    Each of ``migrations`` takes the two from its version to the next.
    """
    with reading(path, safetensors.SafetensorError):
        if not holds_tensors(path):
            raise JaxtagError(f"it is damaged, or not a jaxtag {kind}")
        with safetensors.safe_open(path, "numpy") as file:
            header = file.metadata() or {}
            if header.get("format") != f"jaxtag-{kind}":
                raise JaxtagError(f"it is not a jaxtag {kind}")
            require_known_version(int(header["version"]), version)
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
        if _digest(arrays, header["description"]) != header["sha256"]:
            raise JaxtagError("it is damaged (its checksum is wrong)")
        description = json.loads(header["description"])
        for older, migrate in sorted((migrations or {}).items()):
            if older >= int(header["version"]):
                arrays, description = migrate(arrays, description)
        return arrays, description


def _digest(arrays: Arrays, text: str) -> str:
    digest = hashlib.sha256(text.encode())
    for name, values in sorted(arrays.items()):
        digest.update(f"{name} {values.dtype.name} {values.shape}".encode() + values.tobytes())
    return digest.hexdigest()
