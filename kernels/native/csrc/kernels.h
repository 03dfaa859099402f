/* Every kernel, with the number of its arguments. `_native.pyi` says what each one does. */
#ifndef OPREG_KERNELS_H
#define OPREG_KERNELS_H

#include "arrays.h"

#define FOR_EACH_KERNEL(X)                                                                                             \
    X(gather, 4)                                                                                                       \
    X(gather_nd, 2)                                                                                                    \
    X(gather_gradient, 5)                                                                                              \
    X(scatter_nd, 3)                                                                                                   \
    X(scatter_reduce, 4)                                                                                               \
    X(reduce_rows, 5)                                                                                                  \
    X(block_matmul, 8)                                                                                                 \
    X(combine, 4)                                                                                                      \
    X(ragged_gather, 3)                                                                                                \
    X(ragged_to_dense, 4)                                                                                              \
    X(dense_to_ragged, 2)                                                                                              \
    X(ragged_range, 4)                                                                                                 \
    X(splits_to_ids, 2)                                                                                                \
    X(ids_to_splits, 2)

#define DECLARE_KERNEL(name, arity) KERNEL(name);
FOR_EACH_KERNEL(DECLARE_KERNEL)

#endif
