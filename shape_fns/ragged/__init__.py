"""Shape functions of the ops on flat values and row splits. Importing a module registers its contents."""

from opreg.shape_fns.ragged import row_gather, row_partitions, row_products, rows  # noqa: F401
