"""Ops that move and pick elements. Importing a module registers its contents."""
