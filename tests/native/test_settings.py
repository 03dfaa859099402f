import os
import subprocess
import sys
from pathlib import Path

import pytest

import opreg
from opreg.kernels.native.cpus import available_cpus, cgroup_quotas

ROOT = Path(__file__).parents[2]


def run_python(code, **environment):
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=ROOT, env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.parametrize(
    "setter, value, error, message",
    [
        (opreg.set_num_threads, 0, opreg.errors.InvalidArgumentError, "at least 1, got 0"),
        (opreg.set_num_threads, 2.0, opreg.errors.DTypeError, "must be an int"),
        (opreg.set_buffer_cache_limit, -1, opreg.errors.InvalidArgumentError, "at least 0, got -1"),
        (opreg.set_buffer_cache_limit, "1", opreg.errors.DTypeError, "must be an int"),
    ],
)
def test_bad_settings(setter, value, error, message):
    with pytest.raises(error, match=message):
        setter(value)


def test_the_environment_sets_threads_and_a_bad_value_only_warns():
    done = run_python("import opreg; print(opreg.get_num_threads())", OPREG_NUM_THREADS="7", OPREG_BUFFER_CACHE_MB="x")
    assert done.stdout == "7\n"
    assert "ignoring OPREG_BUFFER_CACHE_MB='x'" in done.stderr


def test_without_the_extension():
    run_python(
        """
import sys
sys.modules["opreg.kernels.native._native"] = None
import opreg
assert "_native" in opreg.kernels.native.load_error
opreg.set_num_threads(3)
opreg.set_buffer_cache_limit(0)
assert opreg.get_num_threads() == 3
assert [kernel.label for kernel in opreg.list_kernels("GatherV2")] == ["reference"]
assert opreg.gather([4, 5, 6], [2, 0]).tolist() == [6, 4]
"""
    )


@pytest.mark.skipif(sys.platform != "linux", reason="needs affinity masks")
def test_affinity_limits_the_default():
    allowed = os.sched_getaffinity(0)
    try:
        os.sched_setaffinity(0, {min(allowed)})
        assert available_cpus() == 1
    finally:
        os.sched_setaffinity(0, allowed)


V1_PERIOD = {"cpu/cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    "membership, files, quotas",
    [
        ("0::/", {"cpu.max": "250000 100000\n"}, [3]),
        ("0::/", {"cpu.max": "max 100000\n"}, []),
        ("0::/pod/app", {"pod/cpu.max": "50000 100000", "pod/app/cpu.max": "400000 100000"}, [1, 4]),
        ("4:memory:/\n3:cpu,cpuacct:/docker/1f", {"cpu/cpu.cfs_quota_us": "200000\n"} | V1_PERIOD, [2]),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1\n"} | V1_PERIOD, []),
        ("", {}, []),
    ],
)
def test_container_quotas(tmp_path, membership, files, quotas):
    for name, text in {"cgroup": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert list(cgroup_quotas(str(tmp_path / "cgroup"), str(tmp_path))) == quotas
