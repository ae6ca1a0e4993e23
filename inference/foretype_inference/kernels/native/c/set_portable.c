/* Plain C for any processor, in loops of fixed length that compilers can vectorize. */
#include "half.h"

static int supported(void) { return 1; }

enum { SPAN = 1 };
typedef struct {
    float lane[LANES];
} vec;

#define EACH_LANE(expression)                                    \
    {                                                            \
        vec result;                                              \
        for (int i = 0; i < LANES; i++) result.lane[i] = expression; \
        return result;                                           \
    }
INLINE vec vec_all(float x) EACH_LANE(x)
INLINE vec vec_load(const float *from) EACH_LANE(from[i])
INLINE vec vec_load_half(const half *from) EACH_LANE(half_to_float(from[i]))
INLINE vec vec_add(vec a, vec b) EACH_LANE(a.lane[i] + b.lane[i])
INLINE vec vec_mul(vec a, vec b) EACH_LANE(a.lane[i] * b.lane[i])
INLINE vec vec_div(vec a, vec b) EACH_LANE(a.lane[i] / b.lane[i])
INLINE vec vec_max(vec a, vec b) EACH_LANE(MAX(a.lane[i], b.lane[i]))
INLINE vec vec_min(vec a, vec b) EACH_LANE(MIN(a.lane[i], b.lane[i]))
INLINE vec vec_swap(vec x, int distance) EACH_LANE(x.lane[i ^ distance])
INLINE vec vec_abs(vec x) EACH_LANE(fabsf(x.lane[i]))
#ifdef FP_FAST_FMAF /* left free, GCC fuses these for some numbers of tokens and not for others */
INLINE vec vec_fma(vec a, vec b, vec c) EACH_LANE(fmaf(a.lane[i], b.lane[i], c.lane[i]))
#else
INLINE vec vec_fma(vec a, vec b, vec c) EACH_LANE(a.lane[i] * b.lane[i] + c.lane[i])
#endif
INLINE vec vec_low_bits_as_exponent(vec x) EACH_LANE(float_from_bits(bits_of_float(x.lane[i]) << 23))

#define prefetch(address) ((void)(address))

INLINE void vec_store(float *to, vec x) { memcpy(to, x.lane, sizeof x); }

INLINE void vec_store_half(half *to, vec x) {
    for (int i = 0; i < LANES; i++) to[i] = float_to_half(x.lane[i]);
}

INLINE float vec_sum(vec x) {
    for (int i = 1; i < LANES; i++) x.lane[0] += x.lane[i];
    return x.lane[0];
}

INLINE float vec_peak(vec x) {
    for (int i = 1; i < LANES; i++) x.lane[0] = MAX(x.lane[0], x.lane[i]);
    return x.lane[0];
}

INLINE vec vec_size(vec x) { return vec_abs(x); }

INLINE void store_block(Block *block, vec low, vec high) {
    int8_t *to = block->values;
    for (int i = 0; i < LANES; i++) {
        to[i] = (int8_t)nearest(low.lane[i]);
        to[i + LANES] = (int8_t)nearest(high.lane[i]);
    }
}

static void multiply_panel(int bits, int tokens, const int8_t *table, const uint8_t *quants,
                           const half *scales, const Block *inputs, int blocks,
                           float products[][PANEL]) {
    memset(products, 0, tokens * sizeof *products);
    for (int b = 0; b < blocks; b++, quants += BLOCK_BYTES(bits), scales += PANEL) {
        int16_t weights[BLOCK_BYTES(8)];
        if (bits == 8) {
            for (int i = 0; i < BLOCK_BYTES(8); i++) weights[i] = (int16_t)(quants[i] - 128);
        } else {
            for (int i = 0; i < BLOCK_BYTES(4); i++) {
                weights[i] = table[quants[i] & 15];
                weights[i + BLOCK_BYTES(4)] = table[quants[i] >> 4];
            }
        }
        for (int t = 0; t < tokens; t++) {
            const Block *input = &inputs[t * blocks + b];
            int32_t sums[PANEL] = {0};
            for (int group = 0; group < 8; group++) {
                const int8_t *values = input->values + 4 * group;
                for (int row = 0; row < PANEL; row++) {
                    const int16_t *four = weights + group * GROUP_BYTES + 4 * row;
                    /* Two products of numbers within 127 fit in 16 bits. */
                    sums[row] += (int16_t)(four[0] * values[0] + four[1] * values[1]) +
                                 (int16_t)(four[2] * values[2] + four[3] * values[3]);
                }
            }
            for (int row = 0; row < PANEL; row++)
                products[t][row] += (float)sums[row] * (half_to_float(scales[row]) * input->scale);
        }
    }
}

#include "arithmetic.h"

const KernelSet PORTABLE_SET = KERNEL_SET("portable", supported);
