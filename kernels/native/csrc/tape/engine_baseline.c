/* The engine for what every processor of the architecture has: NEON on Arm, SSE2 on x86, and elsewhere plain vectors. */
#include <math.h>

#include "../buffers.h"
#include "../platform.h"
#include "crew.h"
#include "tape.h"

#ifdef WITH_ENGINES
#define VECTOR_BYTES 16

#ifdef __aarch64__
#include <arm_neon.h>
#define FOR_NEON
#define PANEL_VECTORS 4
#define NAME "neon"
#else
#ifdef ON_X86
#define FOR_SSE2
#endif
#define PANEL_VECTORS 2
#define NAME "baseline"
#endif

#include "engine.h"

const Engine baseline_engine = {NAME, PANEL_WIDTH, run_stages, multiply_blocks};
#endif
