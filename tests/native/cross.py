"""Compiles the C kernels for other systems with Zig's clang, and fails on any warning. It links and runs nothing.

python tests/native/cross.py [TARGET ...]
"""

import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import numpy as np

SOURCES = sorted((Path(__file__).resolve().parents[2] / "kernels/native/csrc").rglob("*.c"))
TARGETS = ["x86_64-windows", "aarch64-windows", "x86_64-macos", "aarch64-macos", "aarch64-linux-gnu"]
FLAGS = ["-std=gnu11", "-O0", "-g0", "-Wall", "-Wextra", "-Werror", "-DPy_LIMITED_API=0x030B0000"]
# What MSVC refuses, and what a 32-bit `long` would cut short.
FLAGS += ["-pedantic", "-Wvla", "-Wshorten-64-to-32"]
# Expanding the loops takes most of a build's time.
FLAGS += ["-Dalways_inline="]

# The headers are this machine's, so their two generated parts are replaced by ones that ask the compiler.
SIZES = {"SHORT": "SHORT", "INT": "INT", "LONG": "LONG", "FLOAT": "FLOAT", "DOUBLE": "DOUBLE", "SIZE_T": "SIZE_T"}
SIZES |= {"WCHAR_T": "WCHAR_T", "LONGDOUBLE": "LONG_DOUBLE"}
SIZES |= dict.fromkeys(["LONG_LONG", "LONGLONG", "PY_LONG_LONG"], "LONG_LONG")
SIZES |= dict.fromkeys(["VOID_P", "PY_INTPTR_T", "INTP", "UINTP"], "POINTER")


def copy_headers(folder):
    shutil.copytree(sysconfig.get_path("include"), folder)
    shutil.copytree(np.get_include(), folder, dirs_exist_ok=True)
    sizes = [f"SIZEOF_{name} __SIZEOF_{kind}__" for name, kind in SIZES.items()]
    python = [*sizes, "_GNU_SOURCE 1", "HAVE_SSIZE_T 1", "HAVE_SYS_TYPES_H 1", "HAVE_ERRNO_H 1", "HAVE_STDDEF_H 1"]
    (folder / "pyconfig.h").write_text("".join(f"#define {line}\n" for line in python))
    config = folder / "numpy/_numpyconfig.h"
    kept = [line for line in config.read_text().splitlines() if "ENDIAN_H" not in line]
    config.write_text("\n".join([*kept, *(f"#undef NPY_{size.split()[0]}\n#define NPY_{size}" for size in sizes), ""]))


def main(targets):
    with tempfile.TemporaryDirectory() as scratch:
        headers = Path(scratch, "include")
        copy_headers(headers)
        for target in targets:
            command = [sys.executable, "-m", "ziglang", "cc", "-target", target, *FLAGS, "-isystem", headers, "-c"]
            for source in SOURCES:
                if subprocess.run([*command, source, "-o", Path(scratch, "out.o")]).returncode:
                    sys.exit(f"{target}: {source.name} failed")
            print(f"{target}: {len(SOURCES)} files compile", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or TARGETS)
