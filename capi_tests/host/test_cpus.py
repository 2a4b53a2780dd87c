import os

import pytest

from nnapi_py.host.cpus import usable_cpus

V2, V1 = "cgroup2 cgroup2 rw", "cgroup cgroup rw,cpu,cpuacct"


def v1(group, quota):
    return {f"{group}cpu.cfs_quota_us": quota, f"{group}cpu.cfs_period_us": 100000}


@pytest.mark.parametrize(
    ("groups", "root", "kind", "files", "cpus"),
    [
        ("0::/", "/", V2, {"cpu.max": "250000 100000"}, 3),
        ("0::/", "/", V2, {"cpu.max": "max 100000"}, 8),
        ("0::/", "/", V2, {"cpu.max": "1600000 100000"}, 8),
        ("0::/a/b:c", "/", V2, {"a/b:c/cpu.max": "10000 100000", "a/cpu.max": "max 100000"}, 1),
        ("0::/a/b", "/", V2, {"a/b/cpu.max": "400000 100000", "a/cpu.max": "200000 100000"}, 2),
        ("0::/a", "/", V2, {"b/cpu.max": "100000 100000"}, 8),
        ("3:cpuset:/b\n2:cpu,cpuacct:/a\n0::/", "/", V1, v1("a/", 150000) | v1("b/", 1), 2),
        ("2:cpu,cpuacct:/a", "/", V1, v1("a/", -1), 8),
        ("2:cpu,cpuacct:/docker/1f", "/docker/1f", V1, v1("", 400000), 4),
        ("2:cpu,cpuacct:/docker/1f/job", "/docker/1f", V1, v1("", -1) | v1("job/", 100000), 1),
        ("2:cpu,cpuacct:/elsewhere", "/docker/1f", V1, v1("", 100000), 8),
    ],
)
def test_the_tightest_quota_around_the_process(
    tmp_path, monkeypatch, groups, root, kind, files, cpus
):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)))
    mount_point = tmp_path / "control groups"
    for name, content in files.items():
        (mount_point / name).parent.mkdir(parents=True, exist_ok=True)
        (mount_point / name).write_text(f"{content}\n")
    escaped = str(mount_point).replace(" ", r"\040")
    (tmp_path / "cgroup").write_text(f"{groups}\n")
    (tmp_path / "mountinfo").write_text(
        "27 1 254:0 / / rw,relatime - ext4 /dev/vda rw\n"
        f"37 36 0:33 {root} {escaped} rw,relatime shared:4 - {kind}\n"
    )
    assert usable_cpus(tmp_path) == cpus


def test_without_proc_the_affinity_mask_decides(tmp_path):
    assert usable_cpus(tmp_path) == len(os.sched_getaffinity(0))
