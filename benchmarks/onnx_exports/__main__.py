"""Write a corpus of ONNX exports: python -m benchmarks.onnx_exports OUT_DIR [NAME...]

Each model is an untrained architecture, exported as ARCHITECTURE_legacy (TorchScript) or ARCHITECTURE_dynamo:

    NAME.onnx.gz        the graph, without its large float weights
    NAME.truth.json.gz  dtype and shapes of every node output in four runs of ONNX Runtime
    faults.json         one-node edits that make ONNX Runtime fail at every binding

Needs torch, transformers, onnxscript and onnxruntime.
"""

import argparse
import gzip
import json
import time
import traceback
from pathlib import Path

from .architectures import ARCHITECTURES
from .export import EXPORTERS, export, without_weights
from .faults import find_faults
from .truth import find_origins, record_tensors

MODELS = {f"{name}_{exporter}": (name, exporter) for name in ARCHITECTURES for exporter in EXPORTERS}


def write_model(name: str, folder: Path) -> str:
    """Write one model's files, replace its entries in faults.json, and give a summary."""
    architecture_name, exporter = MODELS[name]
    architecture = ARCHITECTURES[architecture_name]
    model = export(architecture, exporter)
    # The first binding runs twice, so that sizes which depend on values show.
    bindings = [*architecture.bindings, architecture.bindings[0]]
    feeds = [architecture.feed(binding, seed) for seed, binding in enumerate(bindings)]
    tensors = record_tensors(model, feeds)
    origins = [origin for origin in find_origins(model.graph) if origin in tensors]
    faults = find_faults(name, model, feeds[:-1], tensors)
    truth = {
        "name": name,
        "source": {"skeleton": f"{name}.onnx.gz", "exporter": exporter},
        "opset": next(opset.version for opset in model.opset_import if not opset.domain),
        "bindings": bindings,
        "origins": origins,
        "tensors": tensors,
    }
    (folder / f"{name}.onnx.gz").write_bytes(gzip.compress(without_weights(model).SerializeToString(), mtime=0))
    (folder / f"{name}.truth.json.gz").write_bytes(gzip.compress(json.dumps(truth).encode(), mtime=0))
    path = folder / "faults.json"
    others = [fault for fault in json.loads(path.read_text()) if fault["model"] != name] if path.exists() else []
    path.write_text(json.dumps(sorted(others + faults, key=lambda fault: fault["model"]), indent=1))
    return f"{len(model.graph.node)} nodes, {len(origins)} origins, {len(faults)} faults"


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.onnx_exports",
        description=__doc__,
        epilog=f"architectures: {', '.join(ARCHITECTURES)}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("folder", type=Path, metavar="OUT_DIR")
    parser.add_argument("names", nargs="*", metavar="NAME", help="a model or an architecture; default: all")
    args = parser.parse_args()
    if unknown := set(args.names) - MODELS.keys() - ARCHITECTURES.keys():
        parser.error(f"no model {min(unknown)!r}; the architectures are {', '.join(ARCHITECTURES)}")
    args.folder.mkdir(parents=True, exist_ok=True)

    failed = False
    for name, (architecture, _) in MODELS.items():
        if args.names and not {name, architecture} & set(args.names):
            continue
        start = time.perf_counter()
        try:
            summary = write_model(name, args.folder)
        except Exception:  # An exporter that breaks on one model should not cost the others.
            traceback.print_exc(limit=-4)
            summary, failed = "FAILED", True
        print(f"{name:<26}{summary} ({time.perf_counter() - start:.0f} s)", flush=True)
    return int(failed)


if __name__ == "__main__":
    raise SystemExit(main())
