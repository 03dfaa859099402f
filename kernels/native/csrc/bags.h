/* Embedding bags: sums of picked float rows that are short enough for their totals to stay in registers. */
#ifndef OPREG_BAGS_H
#define OPREG_BAGS_H

#include "folds.h"

/* The loop for a job that sums floats of `item_size` bytes, or NULL. It gives the same bits as the Fold's. */
Task find_bag_loop(const RowReduction *job, int64_t item_size);

#endif
