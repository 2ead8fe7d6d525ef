"""What memory is left, on a made-up /proc and /sys."""

import os
import sys

import pytest

from easyadapt._core import memory_left

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells")
LIMIT, V1_UNLIMITED = 2**27, 9223372036854771712


def lay_out(root, listing, limits):
    files = {"proc/self/statm": "0 100", "proc/self/cgroup": listing}
    for name, text in (files | {f"sys/fs/cgroup/{k}": v for k, v in limits.items()}).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")
    return root


@pytest.mark.parametrize(
    ("listing", "limits"),
    [
        ("0::/", {"memory.max": LIMIT}),
        ("0::/job/step", {"job/memory.max": LIMIT, "job/step/memory.max": "max"}),
        ("0::/job/a:b", {"memory.max": 2 * LIMIT, "job/a:b/memory.max": LIMIT}),
        ("4:memory:/docker/abc\n3:cpu,cpuacct:/\n0::/", {"memory/memory.limit_in_bytes": LIMIT}),
        (
            "4:memory:/job/step",
            {
                "memory/job/memory.limit_in_bytes": LIMIT,
                "memory/job/step/memory.limit_in_bytes": V1_UNLIMITED,
            },
        ),
    ],
)
def test_the_tightest_control_group_counts(tmp_path, listing, limits):
    resident = 100 * os.sysconf("SC_PAGE_SIZE")
    assert memory_left(lay_out(tmp_path, listing, limits)) == LIMIT - resident


def test_another_groups_limit_does_not_count(tmp_path):
    assert memory_left(lay_out(tmp_path, "0::/mine", {"other/memory.max": LIMIT})) > LIMIT
