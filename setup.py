"""What pyproject.toml cannot say: three top-level folders install inside `opreg`, and the C kernels are optional."""

import compileall
import sys
import sysconfig
from pathlib import Path

import numpy
from setuptools import Extension, setup
from setuptools.command.build_py import build_py

FOLDERS = {"opreg": "opreg", "opreg.ops": "ops", "opreg.shape_fns": "shape_fns", "opreg.kernels": "kernels"}
NATIVE = Path("kernels/native")
# One wheel serves every Python from 3.11 on, except the free-threaded builds, which have no such stable ABI.
STABLE_ABI = not sysconfig.get_config_var("Py_GIL_DISABLED")
MSVC = sys.platform == "win32" and not sysconfig.get_platform().startswith("mingw")
UNIX_FLAGS = ["-O3", "-g0", "-Wall", "-Wextra", "-pthread", "-fopenmp-simd", "-fvisibility=hidden", "-ffp-contract=off"]


class BuildPython(build_py):
    """pip compiles no bytecode for an editable install, and where Python may not write any, every start pays for it."""

    def run(self) -> None:
        super().run()
        if self.editable_mode:
            for folder in FOLDERS.values():
                compileall.compile_dir(folder, quiet=1)


setup(
    cmdclass={"build_py": BuildPython},
    package_dir=FOLDERS,
    packages=[
        ".".join([package, *marker.parent.relative_to(folder).parts])
        for package, folder in FOLDERS.items()
        for marker in sorted(Path(folder).rglob("__init__.py"))
    ],
    package_data={"": ["py.typed", "*.pyi"]},
    ext_modules=[
        Extension(
            "opreg.kernels.native._native",
            sources=sorted(path.as_posix() for path in NATIVE.rglob("*.c")),
            depends=sorted(path.as_posix() for path in NATIVE.rglob("*.h")),
            include_dirs=[numpy.get_include()],
            define_macros=[("Py_LIMITED_API", "0x030B0000")] if STABLE_ABI else [],
            extra_compile_args=["/O2", "/std:c11"] if MSVC else UNIX_FLAGS,
            extra_link_args=[] if MSVC else ["-pthread"],
            libraries=[] if MSVC else ["m"],
            py_limited_api=STABLE_ABI,
            optional=True,
        )
    ],
    options={"bdist_wheel": {"py_limited_api": "cp311"}} if STABLE_ABI else {},
)
