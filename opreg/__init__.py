"""opreg: an op registry on NumPy."""

import os as _os

# In a source tree, `ops`, `shape_fns` and `kernels` lie beside this package rather than inside it.
if not _os.path.isdir(_os.path.join(__path__[0], "ops")):
    __path__.append(_os.path.dirname(__path__[0]))
