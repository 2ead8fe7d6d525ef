"""How the kernels are compiled and cached."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files
from typing import Any

import numba
from numba.core import event
from numba.core.caching import FunctionCache

_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"reassoc", "contract"},  # sums may be reordered; infinities keep their meaning
    "error_model": "numpy",
    "_nrt": False,  # kernels allocate nothing, so need not count references
    "no_cfunc_wrapper": True,
}
_SOURCES = "_compile.py", "_instructions.py", "_kernels.py", "_losses.py"


def _fingerprint() -> str:
    """A digest of all that goes into a kernel. numba's cache watches only the kernel's own file."""
    sources = b"".join(files(__package__).joinpath(name).read_bytes() for name in _SOURCES)
    checks_bounds = repr(vars(numba.config)["BOUNDSCHECK"]).encode()
    return hashlib.sha256(sources + checks_bounds).hexdigest()[:12]


_FINGERPRINT = _fingerprint()


class _Cache(FunctionCache):
    """A crash or a full disk leaves broken files. That costs a compilation, and never the fit."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # unpickling arbitrary bytes can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):
            super().save_overload(sig, data)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use, release the GIL, and cache on disk if any folder is writable."""
    function.__qualname__ += f"_{_FINGERPRINT}"  # numba names the cache's files after this
    compiled: Any = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # numba found no place for its cache
        compiled._cache = _Cache(function)  # as cache=True would, with its own class
    return compiled


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call, and that is cached as part of them."""
    options: dict[str, Any] = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}
    return numba.njit(**options)(function)


@contextmanager
def before_compiling(announce: Callable[[], Any]) -> Iterator[None]:
    """Call ``announce`` once, just before this process first compiles anything inside the block.

    Loading a kernel from the disk cache does not count.
    """
    pending = [announce]

    class Listener(event.Listener):
        def on_start(self, _: Any) -> None:
            if pending:
                pending.pop()()

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield
