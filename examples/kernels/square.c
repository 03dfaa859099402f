#include <stddef.h>

void square(const double *x, double *y, size_t count) {
    for (size_t i = 0; i < count; i++) y[i] = x[i] * x[i];
}
