"""Ops that branch, loop and assert. Importing a module registers its contents."""
