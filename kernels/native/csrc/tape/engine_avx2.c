/* The engine for AVX2 with FMA, whose 16 registers hold 6 by 2 vectors of sums. */
#include <math.h>

#include "../buffers.h"
#include "../platform.h"
#include "crew.h"
#include "tape.h"

#ifdef WITH_X86_ENGINES
#include <immintrin.h>

#define FOR_AVX2
#define VECTOR_BYTES 32
#define PANEL_VECTORS 2
BEGIN_TARGET("avx2,fma")
#include "engine.h"
END_TARGET

const Engine avx2_engine = {"avx2", PANEL_WIDTH, run_stages, multiply_blocks};
#endif
