"""The one table of samples for `check_op`: each family's module lists its ops' inputs and attrs by name."""

import importlib
import pkgutil

SAMPLES = {
    op: samples
    for module in pkgutil.iter_modules(__path__)
    for op, samples in importlib.import_module(f"{__name__}.{module.name}").SAMPLES.items()
}
