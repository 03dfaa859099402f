/* Elementwise functions of vectors. The polynomials are minimax fits, with the highest power first;
 * docs/performance.md has each function's error, and tests/native/test_functions.py measures it. */

#define POLYNOMIAL(x, ...)                                                                                             \
    polynomial(x, (const float[]){__VA_ARGS__}, (int)(sizeof((const float[]){__VA_ARGS__}) / sizeof(float)))

INLINE Vector polynomial(Vector x, const float *coefficients, int count) {
    Vector sum = splat(coefficients[0]);
    FULLY_UNROLLED
    for (int i = 1; i < count; i++) sum = fused(sum, x, splat(coefficients[i]));
    return sum;
}

INLINE Vector as_number(Bits mask) { return (Vector)(mask & (Bits)splat(1)); }

INLINE Vector v_neg(Vector x) { return -x; }
INLINE Vector v_add(Vector a, Vector b) { return a + b; }
INLINE Vector v_sub(Vector a, Vector b) { return a - b; }
INLINE Vector v_mul(Vector a, Vector b) { return a * b; }
INLINE Vector v_div(Vector a, Vector b) { return a / b; }
INLINE Vector v_max(Vector a, Vector b) { return where(a != a, a, at_least(a, b)); }
INLINE Vector v_min(Vector a, Vector b) { return where(a != a, a, at_most(a, b)); }
INLINE Vector v_less(Vector a, Vector b) { return as_number(a < b); }
INLINE Vector v_less_equal(Vector a, Vector b) { return as_number(a <= b); }
INLINE Vector v_equal(Vector a, Vector b) { return as_number(a == b); }
INLINE Vector v_not_equal(Vector a, Vector b) { return as_number(a != b); }
INLINE Vector v_select(Vector condition, Vector a, Vector b) { return where(condition != 0, a, b); }

INLINE Vector v_floor(Vector x) {
    Vector nearest = v_rint(x);
    return nearest - as_number(nearest > x);
}

/* Adding it rounds a float to a whole number, which then lies in the low bits. */
#define ROUNDER 0x1.8p23f
#define LN2_HIGH 0.693359375f /* Short, so that its multiples are exact. */
#define LN2_LOW (-2.12194440e-4f)

/* `exp(x) = 2**exponent * (1 + result)`, for `abs(x) < 128`. */
INLINE Vector split_exp(Vector x, Bits *exponent) {
    Vector shifted = fused(x, splat(1.44269504f), splat(ROUNDER)), whole = shifted - ROUNDER;
    *exponent = (Bits)((Unsigned)shifted - (Unsigned)splat(ROUNDER));
    Vector r = fused(whole, splat(-LN2_LOW), fused(whole, splat(-LN2_HIGH), x));
    return fused(POLYNOMIAL(r, 0.00138722092f, 0.00836687628f, 0.0416674279f, 0.16666542f, 0.49999997f), r * r, r);
}

INLINE Vector power_of_two(Bits exponent) { return (Vector)(((Unsigned)exponent + 127) << 23); }

/* In two steps, so that the result may be subnormal or infinite. */
INLINE Vector scaled(Vector x, Bits exponent) {
    Bits half = exponent >> 1;
    return x * power_of_two(half) * power_of_two(exponent - half);
}

/* For `abs(x) < 87`, whose result is a normal float. */
INLINE Vector modest_exp(Vector x) {
    Bits exponent;
    Vector rest = split_exp(x, &exponent);
    return (rest + 1) * power_of_two(exponent);
}

/* Both ways give the same bits, so a lane's result does not depend on its neighbours. */
INLINE Vector v_exp(Vector x) {
    if (!UNLIKELY(is_any(v_abs(x) >= 87.0f))) return modest_exp(x);
    /* Masked scores are common, and arithmetic that underflows is slow on Intel's processors. */
    Bits vanishes = x < -104.0f, exponent;
    Vector rest = split_exp(at_most(splat(89), (Vector)((Bits)x & ~vanishes)), &exponent);
    return (Vector)((Bits)scaled(rest + 1, exponent) & ~vanishes);
}

INLINE Vector v_expm1(Vector x) {
    Bits exponent;
    Vector rest = split_exp(at_most(splat(89), at_least(splat(-20), x)), &exponent);
    Vector half = power_of_two(exponent - 1), result = fused(rest, half, half - 0.5f) * 2;
    return where(v_abs(x) < 0x1p-24f, x, where(x > 20, scaled(rest + 1, exponent), result));
}

/* `log(x) + correction`. */
INLINE Vector log_plus(Vector x, Vector correction) {
    Bits is_subnormal = x < 0x1p-126f, half_root_of_two = (Bits)splat(0.70710678f);
    Unsigned bits = (Unsigned)where(is_subnormal, x * 0x1p23f, x) - (Unsigned)half_root_of_two;
    Vector whole = to_floats(((Bits)bits >> 23) - (is_subnormal & 23));
    Vector m = (Vector)((bits & 0x7fffff) + (Unsigned)half_root_of_two) - 1, square = m * m;
    Vector series = POLYNOMIAL(m, -0.0763694048f, 0.127624854f, -0.131595507f, 0.142015398f, -0.166234106f,
                               0.200012431f, -0.250008196f, 0.333333313f, -0.5f);
    Vector result = fused(whole, splat(LN2_HIGH), fused(series, square, fused(whole, splat(LN2_LOW), correction)) + m);
    Vector special = where(x == 0, splat(-INFINITY), where(x < 0, splat(NAN), x));
    return where((x > 0) & (x < INFINITY), result, special);
}

INLINE Vector v_log(Vector x) { return log_plus(x, splat(0)); }

INLINE Vector v_log1p(Vector x) {
    Vector sum = x + 1;
    return where(v_abs(x) < 0x1p-24f, x, log_plus(sum, (x - (sum - 1)) / sum));
}

INLINE Vector v_tanh(Vector x) {
    Vector size = at_most(splat(10), v_abs(x)), square = size * size;
    Vector series = POLYNOMIAL(square, -0.00571620278f, 0.0206497088f, -0.0537431724f, 0.133314863f, -0.333332837f);
    Vector far = 1 - 2 / (modest_exp(size + size) + 1);
    return with_sign_of(where(size < 0.625f, fused(series * square, size, size), v_abs(far)), x);
}

INLINE Vector v_sigmoid(Vector x) {
    Vector small = v_exp(-v_abs(x));
    return where(x < 0, small, splat(1)) / (small + 1);
}

INLINE Vector v_erf(Vector x) {
    Vector size = at_most(splat(4), v_abs(x));
    Vector series = POLYNOMIAL(size * size, -0.000578761392f, 0.00495189521f, -0.0267374944f, 0.112809852f,
                               -0.376124114f, 0.128379136f);
    Vector logarithm = POLYNOMIAL(size, -1.23401142e-05f, 0.00033396596f, -0.00368812843f, 0.0238593109f,
                                  -0.106350608f, -0.635082006f, -0.128665701f);
    Vector far = 1 - modest_exp(fused(logarithm, size, -size));
    return with_sign_of(where(size < 0.95f, fused(series, size, size), v_abs(far)), x);
}

INLINE Vector v_erfc(Vector x) {
    Vector size = at_most(splat(10.1f), v_abs(x)), inverse = 1 / (size + 2);
    Vector series = POLYNOMIAL((size - 2) * inverse, -4.55031368e-05f, -0.000529682497f, -0.000730553409f,
                               0.0030426071f, 0.00643844763f, -0.0215023439f, -0.0364367962f, 0.279471397f,
                               -0.68716085f, 1.02158272f) * inverse;
    /* The error of a rounded square would grow a hundredfold in its exponential. */
    Vector high = (Vector)((Bits)size & ~0xfff), square = size * size;
    Vector excess = fused(size + high, size - high, high * high - square);
    Bits exponent;
    Vector rest = split_exp(-square, &exponent);
    series = fused(series, -excess, series);
    Vector result = scaled(fused(series, rest, series), exponent);
    return where(x < 0, 2 - result, result);
}

/* The sine of `x` plus `quarters` quarter turns. */
INLINE Vector sine(Vector x, int quarters, double (*exact)(double)) {
    Vector shifted = fused(x, splat(0.636619772f), splat(ROUNDER)), whole = shifted - ROUNDER;
    Unsigned quadrant = (Unsigned)shifted + (uint32_t)quarters;
    /* A quarter turn in four pieces, of which the first three have exact multiples. */
    Vector r = fused(whole, splat(-0x1.fb4p-12f), fused(whole, splat(-0x1.92p0f), x));
    r = fused(whole, splat(-0x1.68c234p-39f), fused(whole, splat(-0x1.444p-24f), r));
    Vector square = r * r;
    Vector odd = fused(POLYNOMIAL(square, -0.000195168323f, 0.00833218265f, -0.166666552f) * square, r, r);
    Vector even = POLYNOMIAL(square, 2.44306611e-05f, -0.00138873013f, 0.0416666456f, -0.5f, 1.0f);
    Vector result = (Vector)((Unsigned)where((quadrant & 1) == 1, even, odd) ^ ((quadrant & 2) << 30));
    Bits is_huge = v_abs(x) > 8192;
    if (UNLIKELY(is_any(is_huge))) {
        for (int i = 0; i < LANES; i++) result[i] = is_huge[i] ? (float)exact(x[i]) : result[i];
    }
    return result;
}

INLINE Vector v_sin(Vector x) { return where(x == 0, x, sine(x, 0, sin)); }
INLINE Vector v_cos(Vector x) { return sine(x, 1, cos); }
