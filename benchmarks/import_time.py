"""Times `import opreg` beside `import numpy`, each in new interpreters, with bytecode compiled as an install has it."""

import compileall
import importlib.util
import subprocess
import sys
from pathlib import Path

ROUNDS = 15


def seconds(module):
    program = f"import time; start = time.perf_counter(); import {module}; print(time.perf_counter() - start)"
    return float(subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout)


def main():
    for package in ("opreg", "opreg.ops", "opreg.shape_fns", "opreg.kernels"):
        compileall.compile_dir(Path(importlib.util.find_spec(package).origin).parent, quiet=1)
    rounds = [(seconds("numpy"), seconds("opreg")) for _ in range(ROUNDS)]
    numpy, opreg = map(min, zip(*rounds, strict=True))
    print(f"numpy {numpy * 1e3:.0f} ms, opreg with numpy {opreg * 1e3:.0f} ms: {opreg / numpy:.2f}x")


if __name__ == "__main__":
    main()
