"""Hold the gate against ONNX Runtime on fresh exports: python -m benchmarks.onnx_exports.gating [NAME...]

A model is broken if, at one of three sizes, ONNX Runtime fails or contradicts a declared output. The gate must fail
just those, and the model must go wrong at each example. The outputs are declared as the exporter wrote them.
"""

import argparse
from pathlib import Path

import numpy as np
import onnx
import torch

import opreg

from .architectures import ARCHITECTURES, Architecture, Binding
from .export import EXPORTERS, export_as_written, remove_hints
from .faults import edited, find_faults
from .pitfalls import PITFALLS
from .truth import record_tensors, start_session

MODELS = PITFALLS | {name: found for name, found in ARCHITECTURES.items() if found.quantisation is None}


def goes_wrong(model: onnx.ModelProto, architecture: Architecture, binding: Binding) -> bool:
    bare = onnx.load_from_string(model.SerializeToString())
    remove_hints(bare)
    try:
        results = start_session(bare).run(None, architecture.feed(binding, seed=0))
    except Exception:  # ONNX Runtime's errors have no narrower base class.
        return True
    for output, result in zip(model.graph.output, results, strict=True):
        declared = [dim.dim_value or binding.get(dim.dim_param) for dim in output.type.tensor_type.shape.dim]
        if any(size not in (None, real) for size, real in zip(declared, np.shape(result), strict=False)):
            return True
    return False


def sizes_of(architecture: Architecture, example: dict[str, list[int]]) -> Binding:
    pairs = (pair for name, dims in architecture.inputs.items() for pair in zip(dims, example[name], strict=True))
    return {dim: size for dim, size in pairs if isinstance(dim, str)}


def dynamic_dims(model: onnx.ModelProto) -> set[str]:
    return {dim.dim_param for value in model.graph.input for dim in value.type.tensor_type.shape.dim} - {""}


def judge(model: onnx.ModelProto, architecture: Architecture) -> tuple[str, bool]:
    """Give what the model is, and whether the gate is right about it."""
    is_broken = any(goes_wrong(model, architecture, binding) for binding in architecture.bindings)
    errors = [finding for finding in opreg.check(model, gate=True) if finding.severity == "error"]
    examples = [sizes_of(architecture, dict(error.example)) for error in errors if error.example]
    is_right = is_broken == bool(errors) and all(goes_wrong(model, architecture, sizes) for sizes in examples)
    return " ".join(["broken" if is_broken else "sound", *(error.message[:90] for error in errors[:1])]), is_right


def missed_faults(name: str, model: onnx.ModelProto, architecture: Architecture) -> tuple[list[str], int]:
    """Give the one-node edits that break a sound model and pass the gate, and the number of those tried."""
    remove_hints(model)
    feeds = [architecture.feed(binding, seed) for seed, binding in enumerate(architecture.bindings)]
    faults = find_faults(name, model, feeds, record_tensors(model, feeds))
    missed = []
    for fault in faults:
        findings = opreg.check(edited(model, fault["node"], fault["edit"]), gate=True)
        if all(finding.severity != "error" for finding in findings):
            missed.append(
                f"{fault['node']} {fault['edit']}: {[str(f.condition) for f in findings if f.condition is not None]}"
            )
    return missed, len(faults)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(MODELS)}; default: all")
    parser.add_argument("--exporter", choices=EXPORTERS, help="default: both")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="store the exports there, and reuse them")
    parser.add_argument("--plant", action="store_true", help="also break each sound export by editing single nodes")
    args = parser.parse_args()
    right = wrong = caught = planted = 0
    for name in args.names or MODELS:
        for exporter in [args.exporter] if args.exporter else EXPORTERS:
            architecture, path = MODELS[name], args.keep and args.keep / f"{name}_{exporter}.onnx"
            try:
                model = onnx.load(path) if path and path.exists() else export_as_written(architecture, exporter)
            except torch.onnx.OnnxExporterError as error:
                print(f"{name:<18}{exporter:<8}the exporter refuses it: {type(error).__name__}", flush=True)
                continue
            if path:
                onnx.save(model, path)
            if dynamic_dims(model) != set(architecture.bindings[0]):
                print(f"{name:<18}{exporter:<8}the exporter declares other dims: {sorted(dynamic_dims(model))}")
                continue
            verdict, is_right = judge(model, architecture)
            right, wrong = right + is_right, wrong + (not is_right)
            print(f"{name:<18}{exporter:<8}{'' if is_right else 'WRONG: '}{verdict}", flush=True)
            if args.plant and verdict == "sound":
                missed, tried = missed_faults(f"{name}_{exporter}", model, architecture)
                caught, planted = caught + tried - len(missed), planted + tried
                print("".join(f"  missed: {fault}\n" for fault in missed), end="", flush=True)
    if args.plant:
        print(f"{caught} of {planted} planted faults fail the gate")
    print(f"the gate is right on {right} of {right + wrong} exports")
    return int(wrong > 0 or right == 0)


if __name__ == "__main__":
    raise SystemExit(main())
