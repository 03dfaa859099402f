"""How many CPUs this process may use."""

import math
import os
import sys
from collections.abc import Iterator


def available_cpus() -> int:
    """The CPUs of the process's affinity mask, or its container's quota if that is less."""
    if sys.platform != "linux":
        return os.cpu_count() or 1
    return min([len(os.sched_getaffinity(0)), *cgroup_quotas("/proc/self/cgroup", "/sys/fs/cgroup")])


def cgroup_quotas(membership: str, mount: str) -> Iterator[int]:
    """The quotas, in CPUs rounded up, of the process's control groups and their ancestors."""
    for line in _read(membership).splitlines():
        controllers, _, group = line.partition(":")[2].partition(":")
        if not controllers:
            folder, files = mount, ["cpu.max"]
        elif "cpu" in controllers.split(","):
            folder, files = f"{mount}/cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            continue
        for name in group.rstrip("/").split("/"):
            folder += f"/{name}"
            fields = [field for file in files for field in _read(f"{folder}/{file}").split()]
            # No limit reads "max" in version 2 and "-1" in version 1.
            if len(fields) == 2 and all(field.isdecimal() and int(field) > 0 for field in fields):
                yield math.ceil(int(fields[0]) / int(fields[1]))


def _read(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.read())
    except OSError:
        return ""
