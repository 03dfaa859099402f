"""Fuzzes graphs of the built-in ops, printing each failure as it is found and then the coverage."""

import argparse
import gc
import sys
from pathlib import Path

import opreg

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from op_samples import SAMPLES

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--graphs", type=int, default=100_000)
parser.add_argument("--seed", type=int, default=0, help="of the first graph; each later one has the next")
parser.add_argument("--exports", action=argparse.BooleanOptionalAction, default=True, help="compare with ONNX Runtime")
args = parser.parse_args()

gc.freeze()  # Graphs are cyclic, so the collector runs often, and would walk the registry each time.
report = opreg.testing.fuzz(
    SAMPLES, args.graphs, args.seed, lambda failure: print(failure, end="\n\n", flush=True), exports=args.exports
)
print(report)
sys.exit(report.failures > 0)
