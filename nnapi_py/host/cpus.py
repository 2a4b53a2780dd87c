"""How many CPUs the process may keep busy."""

import functools
import math
import os
import re
import time
from collections.abc import Iterator
from pathlib import Path

# By the type of the file system: the files that hold a group's quota and its period.
_QUOTA_FILES = {"cgroup2": ("cpu.max",), "cgroup": ("cpu.cfs_quota_us", "cpu.cfs_period_us")}


def usable_cpus(process: Path = Path("/proc/self")) -> int:
    """The CPUs in the affinity mask, or fewer if a cgroup around the process has a CPU quota."""
    cpus = len(os.sched_getaffinity(0))
    return min(cpus, _tightest_quota(process, int(time.monotonic())) or cpus)


@functools.lru_cache(maxsize=1)
def _tightest_quota(process: Path, second: int) -> int | None:
    """Read at most once a second: every partition asks, but a quota can change."""
    try:
        quotas = [_quota(*group) for group in _cpu_groups(process)]
    except (OSError, ValueError):  # /proc may be missing.
        return None
    return min(filter(None, quotas), default=None)


def _quota(directory: Path, version: str) -> int | None:
    try:
        words = b" ".join((directory / name).read_bytes() for name in _QUOTA_FILES[version])
        quota, period = map(int, words.split())
    except (OSError, ValueError):  # No such file, or a quota of "max".
        return None
    return math.ceil(quota / period) if quota > 0 else None


def _cpu_groups(process: Path) -> Iterator[tuple[Path, str]]:
    """The directory of the process's group and of each visible one above it. See cgroups(7)."""
    groups = {}
    for line in _lines(process / "cgroup"):
        _, controllers, group = line.split(":", 2)
        if not controllers or "cpu" in controllers.split(","):
            groups["cgroup" if controllers else "cgroup2"] = Path(group)
    for line in _lines(process / "mountinfo"):
        if " - cgroup" not in line:
            continue
        fields = line.split(" ")
        version, options = fields[-3], fields[-1].split(",")
        if version not in groups or (version == "cgroup" and "cpu" not in options):
            continue
        # A container's mount shows only the part of the hierarchy below `root`.
        root, mount_point = (Path(_unescaped(field)) for field in fields[3:5])
        if groups[version].is_relative_to(root):
            inner = groups[version].relative_to(root)
            yield from ((mount_point / group, version) for group in (inner, *inner.parents))


def _lines(path: Path) -> list[str]:
    return list(map(os.fsdecode, path.read_bytes().splitlines()))


def _unescaped(field: str) -> str:
    """mountinfo writes spaces and backslashes in octal."""
    return re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), field)
