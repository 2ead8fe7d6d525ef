"""Refusing a fit that would run out of memory, before it starts."""

import os
from collections.abc import Iterator
from pathlib import Path

#: No single dense array that the library builds for itself may be larger.
MAX_ARRAY_BYTES = 4 * 2**30
#: Less than this is not worth asking the system about.
_SMALL_BYTES = 2**26


def check_array_size(what: str, n_bytes: float, advice: str) -> None:
    """Refuse to allocate more than ``MAX_ARRAY_BYTES`` at once."""
    if n_bytes > MAX_ARRAY_BYTES:
        raise ValueError(
            f"{what} would take {n_bytes / 2**30:.1f} GiB of memory, over the limit of "
            f"{MAX_ARRAY_BYTES / 2**30:g} GiB. {advice}"
        )


def check_model_size(n_domains: int, n_features: int, n_outputs: int) -> None:
    check_array_size(
        f"The weights of {n_domains} domains, {n_features} features and {n_outputs} outputs",
        8 * (n_domains + 1) * (n_features + 1) * n_outputs,
        "Use fewer features, or merge small domains.",
    )


def check_memory(what: str, n_bytes: float, advice: str) -> None:
    """Refuse work whose arrays together exceed the memory that this process may still take."""
    if n_bytes > _SMALL_BYTES and n_bytes > (limit := memory_left()):
        raise ValueError(
            f"{what} would take about {n_bytes / 2**30:.1f} GiB of memory, over the limit of "
            f"{limit / 2**30:.1f} GiB that is left to this process. {advice}"
        )


def memory_left(root: Path = Path("/")) -> float:
    """The least that the machine, the container and ``ulimit -v`` leave, as far as Linux tells."""
    sizes = root / "proc/self/statm"
    if not sizes.exists():
        return float("inf")
    import resource

    page = os.sysconf("SC_PAGE_SIZE")
    mapped, resident = (page * int(size) for size in sizes.read_text().split()[:2])
    left = [page * os.sysconf("SC_PHYS_PAGES") - resident]
    left += [limit - resident for limit in _cgroup_limits(root)]
    if (address_space := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        left.append(address_space - mapped)
    return min(left)


def _cgroup_limits(root: Path) -> Iterator[int]:
    """The limits of this process's control groups, of version 1 or 2, and of all above them."""
    listing = root / "proc/self/cgroup"
    for line in listing.read_text().splitlines() if listing.exists() else ["0::/"]:
        _, controllers, path = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        name = "memory.limit_in_bytes" if controllers else "memory.max"
        group = Path(path.lstrip("/"))
        # A container may see its own group at the top, and nothing under the path it is told.
        for folder in group, *group.parents:
            file = root / "sys/fs/cgroup" / controllers / folder / name
            if os.access(file, os.R_OK) and (text := file.read_text().strip()).isdigit():
                yield int(text)
