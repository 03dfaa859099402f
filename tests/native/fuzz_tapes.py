"""Runs random fused programs, and spoilt copies of their tables, on each engine. `make sanitize` runs it.

python tests/native/fuzz_tapes.py EXTENSION_FILE SECONDS [FIRST_SEED]
"""

import importlib.util
import itertools
import sys
import time

import numpy as np

NAME = "opreg.kernels.native._native"


def record_calls(extension, calls):
    """Has each run of a tape add its description and its inputs to `calls`."""
    bind = extension.bind_tape

    def recording_bind(*description):
        bound = bind(*description)
        return bound and (lambda *inputs: calls.append((description, inputs)) or bound(*inputs))

    extension.bind_tape = recording_bind
    return bind


def run_spoilt(bind, description, inputs, random):
    """Whether the engine took the table. It must refuse it, or keep within its buffers."""
    engine, table, *rest = description
    table = table.copy()
    for at in random.integers(len(table), size=random.integers(1, 3)):
        table[at] = random.choice([table[at] + 1, table[at] - 1, -table[at], 0, 2 * table[at], random.choice(table)])
    if (bound := bind(engine, table, *rest)) is None:
        return False
    try:
        bound(*inputs)
    except ValueError:  # The table now asks for other inputs.
        return False
    return True


def main(path, seconds, first_seed="0"):
    extension = sys.modules[NAME] = importlib.util.module_from_spec(importlib.util.spec_from_file_location(NAME, path))
    from fused_graphs import mismatch

    from opreg.kernels.native import settings

    calls, taken, deadline = [], 0, time.monotonic() + float(seconds)
    bind, engines = record_calls(extension, calls), settings.instruction_sets()
    settings.set_buffer_cache_limit(0)
    for seed in itertools.count(int(first_seed)):
        print(f"\rseed {seed}", end="", flush=True)
        settings.set_instruction_set(engines[seed % len(engines)])
        if found := mismatch(seed):
            sys.exit(found)
        random = np.random.default_rng(seed)
        taken += sum(run_spoilt(bind, *call, random) for call in calls[:2] for _ in range(15))
        calls.clear()
        if time.monotonic() > deadline and taken:
            break
    print(f": no fault, and {taken} spoilt tables ran")


if __name__ == "__main__":
    main(*sys.argv[1:])
