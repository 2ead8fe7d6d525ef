"""Where sentence vectors wait to be used again: in this process, and on disk if asked."""

import hashlib
import sqlite3
import weakref
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

#: What each model may keep in memory; beyond it, the oldest half is forgotten.
_MOST_BYTES = 2**29

#: Of a longer container or array, so many evenly spaced entries are read.
_MOST_ITEMS, _MOST_NUMBERS = 10_000, 1_000_000
#: Parameters lie near the top of an object, so the reading goes breadth first and stops here.
_MOST_VALUES = 200_000


class UnusableCacheError(ValueError):
    """The file of vectors cannot be read or written."""


def alike(first: np.ndarray, second: np.ndarray, tolerance: float = 5e-3) -> bool:
    """Whether two vectors are equal but for rounding, which differs between devices and batches."""
    return first.shape == second.shape and bool(
        np.linalg.norm(first - second) <= tolerance * np.linalg.norm(first)
    )


class Memory:
    """What this process knows of one model."""

    def __init__(self) -> None:
        self.vectors: dict[bytes, np.ndarray] = {}
        self.probes: dict[str, np.ndarray] = {}  # by manner
        # An object's fingerprint as its owner left it, and as encoding then did. They differ if it
        # counts its calls, say, which does not make it another model.
        self.state = self.state_after_use = ""

    def vectors_for(self, manner: str, probe: np.ndarray | None) -> dict[bytes, np.ndarray]:
        """The vectors by digest, or none if the probe shows that the model has changed."""
        if probe is not None and not alike(self.probes.setdefault(manner, probe), probe, 1e-5):
            self.vectors, self.probes = {}, {manner: probe}
        return self.vectors


_MEMORIES: dict[int, Memory] = {}


def memory_of(model: object) -> Memory:
    if id(model) not in _MEMORIES:
        try:
            weakref.finalize(model, _MEMORIES.pop, id(model), None)  # the id may be given out again
        except TypeError:
            return Memory()
    return _MEMORIES.setdefault(id(model), Memory())


@dataclass(frozen=True)
class VectorStore:
    """The vectors of one model used in one manner; ``probe`` is its vector for a fixed text."""

    memory: dict[bytes, np.ndarray]
    manner: str
    probe: np.ndarray | None
    folder: str | Path | None

    def look_up(self, texts: list[str]) -> dict[str, np.ndarray]:
        """Return the vectors that are known."""
        digests = {text: self._digest(text) for text in texts}
        found = {text: self.memory.get(digest) for text, digest in digests.items()}
        if self.folder is not None:
            with self._open() as (database, model):
                query = "SELECT vector FROM vectors WHERE model = ? AND digest = ?"
                for text, digest in digests.items():
                    if row := database.execute(query, (model, digest)).fetchone():
                        found[text] = np.frombuffer(row[0], "<f4")
                    elif (vector := found[text]) is not None:
                        _insert(database, model, digest, vector)
        return {text: vector for text, vector in found.items() if vector is not None}

    def keep(self, vectors: dict[str, np.ndarray]) -> None:
        new = {self._digest(text): vector for text, vector in vectors.items()}
        if len(self.memory) * next(iter(new.values())).nbytes > _MOST_BYTES:
            for digest in list(self.memory)[: len(self.memory) // 2]:
                self.memory.pop(digest, None)
        self.memory.update(new)
        if self.folder is not None:
            with self._open() as (database, model):
                for digest, vector in new.items():
                    _insert(database, model, digest, vector)

    def _digest(self, text: str) -> bytes:
        return hashlib.sha256(f"{self.manner}\0{text}".encode(errors="surrogatepass")).digest()[:16]

    @contextmanager
    def _open(self) -> Iterator[tuple[sqlite3.Connection, int]]:
        """A transaction, and the number under which the file knows a model with this probe."""
        assert self.folder is not None
        assert self.probe is not None
        path = Path(self.folder).expanduser() / "vectors.sqlite"
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(path, timeout=60)) as database, database:
                database.executescript(
                    "CREATE TABLE IF NOT EXISTS models (probe BLOB);"
                    "CREATE TABLE IF NOT EXISTS vectors"
                    " (model INTEGER, digest BLOB, vector BLOB, PRIMARY KEY (model, digest));"
                )
                known = database.execute("SELECT rowid, probe FROM models").fetchall()
                same = [n for n, probe in known if alike(np.frombuffer(probe, "<f4"), self.probe)]
                if not same:
                    probe = self.probe.astype("<f4").tobytes()
                    same = [database.execute("INSERT INTO models VALUES (?)", [probe]).lastrowid]
                yield database, same[0]
        except (OSError, sqlite3.Error) as error:
            raise UnusableCacheError(
                f"The cache of vectors, {path}, cannot be used: {error}. Delete the file, or set "
                "cache= to a folder that you can write to, or to None."
            ) from error


def _insert(database: sqlite3.Connection, model: int, digest: bytes, vector: np.ndarray) -> None:
    row = model, digest, vector.astype("<f4").tobytes()
    database.execute("INSERT OR IGNORE INTO vectors VALUES (?, ?, ?)", row)


def fingerprint(model: object) -> str:
    """A digest of an object's state, which tells two encoders of one class apart.

    Unlike a pickle, it exists for any object, is the same in each process, and is quick.
    """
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
