"""A digest of an object's state, which tells two encoders of one class apart."""

import hashlib
from collections import deque
from collections.abc import Iterator
from pathlib import PurePath
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

#: Of a longer container or array, so many evenly spaced entries are read.
_MOST_ITEMS, _MOST_NUMBERS = 10_000, 1_000_000
#: Parameters lie near the top of an object, so the reading goes breadth first and stops here.
_MOST_VALUES = 200_000


def fingerprint(model: object) -> str:
    """Unlike a pickle, it exists for any object, is the same in each process, and is quick."""
    digest, pending = hashlib.sha256(), deque([model])
    seen: dict[int, tuple[int, object]] = {}  # holding an object keeps its id from being reused
    for _ in range(_MOST_VALUES):
        if not pending:
            break
        value = pending.popleft()
        if isinstance(value, bytes):
            digest.update(b"%d:%b" % (len(value), value))
        elif isinstance(value, str | int | float | np.generic | PurePath | None):
            digest.update(ascii(value).encode() + b",")
        elif id(value) in seen:
            digest.update(b"@%d," % seen[id(value)][0])
        else:
            seen[id(value)] = len(seen), value
            try:
                parts = _parts_of(value)
            except Exception:  # a lock, a connection or whatever else refuses to be pickled
                parts = [getattr(value, "__dict__", None)]
            digest.update(f"{type(value).__name__}({len(parts)}),".encode())
            pending.extend(parts[:: 1 + len(parts) // _MOST_ITEMS])
    return digest.hexdigest()


def _parts_of(value: Any) -> list[Any]:
    if isinstance(value, type | ModuleType):
        return [value.__name__]
    if isinstance(value, FunctionType):
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        return [value.__code__, value.__defaults__, value.__kwdefaults__, cells]
    if isinstance(value, CodeType):
        return [value.co_code, value.co_names, value.co_consts]
    if isinstance(value, np.ndarray):
        entries = value.flat[:: 1 + value.size // _MOST_NUMBERS]
        return [value.shape, entries.tolist() if value.dtype.hasobject else entries.tobytes()]
    if hasattr(type(value), "data_ptr"):  # a PyTorch tensor, on any device
        entries = value.detach().flatten()
        return [entries[:: 1 + len(entries) // _MOST_ITEMS].float().cpu().numpy()]
    if type(value) in (list, tuple):
        return list(value)
    if type(value) is dict:
        return list(value.items())
    if isinstance(value, set | frozenset):
        return sorted(value, key=ascii)
    recipe = value.__reduce_ex__(4)  # what pickle would store
    return [list(part) if isinstance(part, Iterator) else part for part in recipe]
