/* A vector of floats, and the few operations on it that differ between instruction sets.
 *
 * An engine's file defines VECTOR_BYTES, and one of FOR_AVX512, FOR_AVX2, FOR_SSE2 and FOR_NEON if it is any of them. */
#define LANES (VECTOR_BYTES / 4)

typedef float Vector __attribute__((vector_size(VECTOR_BYTES)));
typedef int32_t Bits __attribute__((vector_size(VECTOR_BYTES))); /* As a mask, each lane is 0 or -1. */
typedef uint32_t Unsigned __attribute__((vector_size(VECTOR_BYTES)));
typedef float Loose __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias));
typedef float Word __attribute__((aligned(1), may_alias));

INLINE Vector load(const float *source) { return *(const Loose *)source; }
INLINE void store(float *target, Vector x) { *(Loose *)target = x; }
INLINE Vector splat(float x) { return x - (Vector){0}; }
INLINE Vector to_floats(Bits x) { return __builtin_convertvector(x, Vector); }
INLINE Bits to_ints(Vector x) { return __builtin_convertvector(x, Bits); }

#if defined(FOR_AVX512)

INLINE Vector fused(Vector a, Vector b, Vector c) { return _mm512_fmadd_ps(a, b, c); }
INLINE Vector v_sqrt(Vector x) { return _mm512_sqrt_ps(x); }
INLINE Vector v_rint(Vector x) { return _mm512_roundscale_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC); }
INLINE Vector at_least(Vector limit, Vector x) { return _mm512_max_ps(limit, x); }
INLINE Vector at_most(Vector limit, Vector x) { return _mm512_min_ps(limit, x); }
INLINE Vector load_first(const float *source, int64_t count) {
    return _mm512_maskz_loadu_ps((__mmask16)((1u << count) - 1), source);
}
INLINE void store_first(float *target, Vector x, int64_t count) {
    _mm512_mask_storeu_ps(target, (__mmask16)((1u << count) - 1), x);
}
INLINE Bits multiply_pairs(Bits a, Bits b) { return (Bits)_mm512_madd_epi16((__m512i)a, (__m512i)b); }
INLINE Bits load_bytes(const uint8_t *source) { return (Bits)_mm512_cvtepu8_epi32(_mm_loadu_si128((const void *)source)); }
INLINE Bits load_signed_pairs(const int8_t *source) {
    return (Bits)_mm512_cvtepi8_epi16(_mm256_loadu_si256((const void *)source));
}

#elif defined(FOR_AVX2)

INLINE Vector fused(Vector a, Vector b, Vector c) { return _mm256_fmadd_ps(a, b, c); }
INLINE Vector v_sqrt(Vector x) { return _mm256_sqrt_ps(x); }
INLINE Vector v_rint(Vector x) { return _mm256_round_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC); }
INLINE Vector at_least(Vector limit, Vector x) { return _mm256_max_ps(limit, x); }
INLINE Vector at_most(Vector limit, Vector x) { return _mm256_min_ps(limit, x); }
INLINE Vector load_first(const float *source, int64_t count) {
    return _mm256_maskload_ps(source, (__m256i)((Bits){0, 1, 2, 3, 4, 5, 6, 7} < (int32_t)count));
}
/* A masked store is slow on AMD's processors. */
INLINE void store_first(float *target, Vector x, int64_t count) {
    __m128 rest = _mm256_castps256_ps128(x);
    if (count & 4) _mm_storeu_ps(target, rest), rest = _mm256_extractf128_ps(x, 1), target += 4;
    if (count & 2) _mm_storel_epi64((void *)target, (__m128i)rest), rest = _mm_movehl_ps(rest, rest), target += 2;
    if (count & 1) _mm_store_ss(target, rest);
}
INLINE Bits multiply_pairs(Bits a, Bits b) { return (Bits)_mm256_madd_epi16((__m256i)a, (__m256i)b); }
INLINE Bits load_bytes(const uint8_t *source) { return (Bits)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)source)); }
INLINE Bits load_signed_pairs(const int8_t *source) {
    return (Bits)_mm256_cvtepi8_epi16(_mm_loadu_si128((const void *)source));
}

#else

#if defined(FOR_NEON)
INLINE Vector fused(Vector a, Vector b, Vector c) { return vfmaq_f32(c, a, b); }
INLINE Vector v_sqrt(Vector x) { return vsqrtq_f32(x); }
INLINE Bits multiply_pairs(Bits a, Bits b) {
    int16x8_t x = (int16x8_t)a, y = (int16x8_t)b;
    return vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y));
}
#elif defined(FOR_SSE2)
INLINE Vector fused(Vector a, Vector b, Vector c) { return a * b + c; }
INLINE Vector v_sqrt(Vector x) { return _mm_sqrt_ps(x); }
INLINE Bits multiply_pairs(Bits a, Bits b) { return (Bits)_mm_madd_epi16((__m128i)a, (__m128i)b); }
#else
INLINE Vector fused(Vector a, Vector b, Vector c) { return a * b + c; }
INLINE Vector v_sqrt(Vector x) {
    for (int i = 0; i < LANES; i++) x[i] = sqrtf(x[i]);
    return x;
}
INLINE Bits low_half(Bits x) { return (Bits)((Unsigned)x << 16) >> 16; }
INLINE Bits multiply_pairs(Bits a, Bits b) { return low_half(a) * low_half(b) + (a >> 16) * (b >> 16); }
#endif

INLINE Vector load_first(const float *source, int64_t count) {
    Vector x = {0};
    for (int i = 0; i < LANES - 1; i++) x[i] = i < count ? source[i] : 0;
    return x;
}
INLINE void store_first(float *target, Vector x, int64_t count) {
    for (int i = 0; i < LANES - 1; i++) {
        if (i < count) target[i] = x[i];
    }
}
INLINE Bits load_bytes(const uint8_t *source) {
    typedef uint8_t Bytes __attribute__((vector_size(LANES), aligned(1), may_alias));
    return __builtin_convertvector(*(const Bytes *)source, Bits);
}
INLINE Bits load_signed_pairs(const int8_t *source) {
    typedef int8_t Bytes __attribute__((vector_size(2 * LANES), aligned(1), may_alias));
    typedef int16_t Halves __attribute__((vector_size(VECTOR_BYTES)));
    return (Bits) __builtin_convertvector(*(const Bytes *)source, Halves);
}
#define NEEDS_PLAIN_ROUNDING

#endif

INLINE Vector where(Bits mask, Vector a, Vector b) {
#ifdef FOR_AVX2
    return _mm256_blendv_ps(b, a, (Vector)mask);
#else
    return (Vector)((mask & (Bits)a) | (~mask & (Bits)b));
#endif
}

INLINE Vector v_abs(Vector x) { return (Vector)((Bits)x & INT32_MAX); }
INLINE Vector with_sign_of(Vector magnitude, Vector x) { return (Vector)((Bits)magnitude | ((Bits)x & INT32_MIN)); }

#ifdef NEEDS_PLAIN_ROUNDING
/* Like the instructions above, these give `x` where it is NaN. */
INLINE Vector at_least(Vector limit, Vector x) { return where(limit > x, limit, x); }
INLINE Vector at_most(Vector limit, Vector x) { return where(limit < x, limit, x); }
INLINE Vector v_rint(Vector x) {
    Vector size = v_abs(x);
    return where(size < 0x1p23f, with_sign_of(size + 0x1p23f - 0x1p23f, x), x);
}
#endif

INLINE bool is_any(Bits mask) {
#if defined(FOR_AVX512)
    return _mm512_test_epi32_mask((__m512i)mask, (__m512i)mask);
#elif defined(FOR_AVX2)
    return _mm256_movemask_ps((Vector)mask);
#elif defined(FOR_SSE2)
    return _mm_movemask_ps((Vector)mask);
#else
    return mask[0] | mask[1] | mask[2] | mask[3];
#endif
}

typedef float Four __attribute__((vector_size(16), aligned(1), may_alias));

INLINE Four quarter_of(Vector x, int first) { return (Four){x[first], x[first + 1], x[first + 2], x[first + 3]}; }

INLINE float sum_of_lanes(Vector x) {
    Four sums = quarter_of(x, 0);
    FULLY_UNROLLED
    for (int i = 4; i < LANES; i += 4) sums += quarter_of(x, i);
    return (sums[0] + sums[2]) + (sums[1] + sums[3]);
}

/* In pairs, so that few comparisons wait for another. */
INLINE float largest_lane(Vector x) {
    float peaks[LANES];
    memcpy(peaks, &x, sizeof x);
    FULLY_UNROLLED
    for (int i = LANES - 1; i > 0; i--) peaks[(i - 1) / 2] = GREATER(peaks[i], peaks[(i - 1) / 2]);
    return peaks[0];
}

/* Writes the 4 by 4 block at `source` to `target`, with rows and columns swapped. */
INLINE void transpose_block(const float *source, int64_t source_stride, float *target, int64_t target_stride) {
#if defined(__clang__) || __GNUC__ >= 12
#define MIXED(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
    typedef int32_t Order __attribute__((vector_size(16)));
#define MIXED(a, b, ...) __builtin_shuffle(a, b, (Order){__VA_ARGS__})
#endif
    Four a = *(const Four *)source, b = *(const Four *)(source + source_stride);
    Four c = *(const Four *)(source + 2 * source_stride), d = *(const Four *)(source + 3 * source_stride);
    Four ab_low = MIXED(a, b, 0, 4, 1, 5), ab_high = MIXED(a, b, 2, 6, 3, 7);
    Four cd_low = MIXED(c, d, 0, 4, 1, 5), cd_high = MIXED(c, d, 2, 6, 3, 7);
    *(Four *)target = MIXED(ab_low, cd_low, 0, 1, 4, 5);
    *(Four *)(target + target_stride) = MIXED(ab_low, cd_low, 2, 3, 6, 7);
    *(Four *)(target + 2 * target_stride) = MIXED(ab_high, cd_high, 0, 1, 4, 5);
    *(Four *)(target + 3 * target_stride) = MIXED(ab_high, cd_high, 2, 3, 6, 7);
}

INLINE void copy_floats(float *target, const float *source, int64_t count) {
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES) store(target + i, load(source + i));
    if (i < count) store_first(target + i, load_first(source + i, count - i), count - i);
}

INLINE void fill_floats(float *target, float value, int64_t count) {
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES) store(target + i, splat(value));
    if (i < count) store_first(target + i, splat(value), count - i);
}

INLINE void add_floats(float *target, const float *source, int64_t source_step, int64_t count) {
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES) store(target + i, load(target + i) + load(source + i * source_step));
    for (; i < count; i++) target[i] += source[i * source_step];
}

/* `target[j][i] = source[i][j]`, for `i < count` and `j < length`. */
static void transpose(const float *source, int64_t source_stride, int64_t count, int64_t length, float *target,
                      int64_t target_stride) {
    int64_t i = 0;
    for (; i + 4 <= count; i += 4) {
        const float *rows = source + i * source_stride;
        int64_t j = 0;
        for (; j + 4 <= length; j += 4) transpose_block(rows + j, source_stride, target + j * target_stride + i, target_stride);
        for (; j < length; j++) {
            for (int row = 0; row < 4; row++) target[j * target_stride + i + row] = rows[row * source_stride + j];
        }
    }
    for (; i < count; i++) {
        for (int64_t j = 0; j < length; j++) target[j * target_stride + i] = source[i * source_stride + j];
    }
}
