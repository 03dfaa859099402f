"""Ops that compute. Importing a module registers its contents."""
