/* The engine for AVX-512, whose 32 registers hold 6 by 4 vectors of sums. */
#include <math.h>

#include "../buffers.h"
#include "../platform.h"
#include "crew.h"
#include "tape.h"

#ifdef WITH_X86_ENGINES
#include <immintrin.h>

#define FOR_AVX512
#define VECTOR_BYTES 64
#define PANEL_VECTORS 4
BEGIN_TARGET("avx2,fma,avx512f,avx512bw,avx512dq,avx512vl")
#include "engine.h"
END_TARGET

const Engine avx512_engine = {"avx512", PANEL_WIDTH, run_stages, multiply_blocks};
#endif
