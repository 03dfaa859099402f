"""Reference kernels of the ops that branch, loop and assert. Importing a module registers its contents."""

from opreg.kernels.control import debugging, flow, graphdef_helpers, tensor_lists  # noqa: F401
