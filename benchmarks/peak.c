/* Prints the GFLOP/s of one core that does nothing but multiply-adds in registers. */
#include <stdio.h>
#include <time.h>

#if defined(__AVX512F__)
#define LANES 16
#elif defined(__AVX__)
#define LANES 8
#else
#define LANES 4
#endif
#define CHAINS 12
#define STEPS 20000000

typedef float Vector __attribute__((vector_size(4 * LANES)));

int main(int count, char **arguments) {
    (void)arguments;
    Vector sums[CHAINS], factor = 0.5f * (float)count - (Vector){0};
    for (int i = 0; i < CHAINS; i++) sums[i] = factor + (float)i;
    clock_t start = clock();
    for (int step = 0; step < STEPS; step++) {
        _Pragma("GCC unroll 12") for (int i = 0; i < CHAINS; i++) sums[i] = sums[i] * factor + factor;
    }
    double seconds = (double)(clock() - start) / CLOCKS_PER_SEC;
    for (int i = 1; i < CHAINS; i++) sums[0] += sums[i];
    printf("%f\n", 2e-9 * LANES * CHAINS * STEPS / seconds);
    return sums[0][0] < 0;
}
