"""Shape functions of the ops that branch, loop and assert. Importing a module registers its contents."""

from opreg.shape_fns.control import debugging, flow, graphdef_helpers, tensor_lists  # noqa: F401
