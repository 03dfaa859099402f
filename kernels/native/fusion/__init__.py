"""Compiles runs of a plan's nodes into tapes, which the C engine executes in one call each.

`views` says where tensors lie, `stages` what one pass over memory computes, and `schedule` which pass does what and
when. The rules in `elementwise`, `movement`, `reductions`, `products` and `convolutions` put each op in those terms,
and `tape` writes the result down for C.
"""
