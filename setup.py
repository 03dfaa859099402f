"""What pyproject.toml cannot say: three top-level folders install inside `opreg`, and the C kernels are optional."""

import sys
from pathlib import Path

import numpy
from setuptools import Extension, setup

FOLDERS = {"opreg": "opreg", "opreg.ops": "ops", "opreg.shape_fns": "shape_fns", "opreg.kernels": "kernels"}
NATIVE = Path("kernels/native")

setup(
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
            define_macros=[("Py_LIMITED_API", "0x030B0000")],
            extra_compile_args=["/O2"] if sys.platform == "win32" else ["-O3", "-Wall", "-Wextra"],
            py_limited_api=True,
            optional=True,
        )
    ],
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
