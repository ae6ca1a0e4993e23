/* NEON with the dot-product extension: every Apple silicon Mac, and most other Arm since 2019. */
#include "kernels.h"
#ifdef ARM64
#include <arm_neon.h>

#include "half.h"

#if defined(__linux__)
#include <sys/auxv.h>
static int supported(void) { return getauxval(AT_HWCAP) >> 20 & 1; } /* HWCAP_ASIMDDP */
#elif defined(_WIN32)
#define WIN32_LEAN_AND_MEAN
#include <windows.h>
/* PF_ARM_V82_DP_INSTRUCTIONS_AVAILABLE, which older SDKs do not name. */
static int supported(void) { return IsProcessorFeaturePresent(43); }
#elif defined(__APPLE__) || defined(__ARM_FEATURE_DOTPROD)
static int supported(void) { return 1; } /* the first Arm Mac already had it */
#else
static int supported(void) { return 0; }
#endif

#if defined(__GNUC__) || defined(__clang__)
#define prefetch(address) __builtin_prefetch((const void *)((uintptr_t)(address) + 4096), 0, 2)
#else
#define prefetch(address) __prefetch((const void *)((uintptr_t)(address) + 4096))
#endif

/* Without -march, Clang before 16 hides the intrinsic and GCC refuses to inline it. So they get
 * the instruction itself, and each has its own way to tell the assembler that it is allowed. */
#if defined(__ARM_FEATURE_DOTPROD) || !(defined(__GNUC__) || defined(__clang__))
#define ADD_DOTS(sums, weights, values, lane) sums = vdotq_laneq_s32(sums, weights, values, lane)
#else
#define ADD_DOTS(sums, weights, values, lane) \
    __asm__(ALLOW_DOTS "sdot %0.4s, %1.16b, %2.4b[" #lane "]" : "+w"(sums) : "w"(weights), "w"(values))
#endif

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("dotprod"))), apply_to = function)
#define ALLOW_DOTS
#else
#define ALLOW_DOTS ".arch armv8.2-a+dotprod\n\t"
#endif

enum { SPAN = 1, QUARTERS = LANES / 4 };
typedef struct {
    float32x4_t quarter[QUARTERS];
} vec;

#define EACH_QUARTER(expression)                                                \
    {                                                                           \
        vec result;                                                             \
        UNROLL for (int i = 0; i < QUARTERS; i++) result.quarter[i] = expression; \
        return result;                                                          \
    }
INLINE vec vec_all(float x) EACH_QUARTER(vdupq_n_f32(x))
INLINE vec vec_load(const float *from) EACH_QUARTER(vld1q_f32(from + 4 * i))
INLINE vec vec_add(vec a, vec b) EACH_QUARTER(vaddq_f32(a.quarter[i], b.quarter[i]))
INLINE vec vec_mul(vec a, vec b) EACH_QUARTER(vmulq_f32(a.quarter[i], b.quarter[i]))
INLINE vec vec_div(vec a, vec b) EACH_QUARTER(vdivq_f32(a.quarter[i], b.quarter[i]))
INLINE vec vec_max(vec a, vec b) EACH_QUARTER(vmaxnmq_f32(a.quarter[i], b.quarter[i]))
INLINE vec vec_min(vec a, vec b) EACH_QUARTER(vminnmq_f32(a.quarter[i], b.quarter[i]))
INLINE vec vec_abs(vec x) EACH_QUARTER(vabsq_f32(x.quarter[i]))
INLINE vec vec_fma(vec a, vec b, vec c) EACH_QUARTER(vfmaq_f32(c.quarter[i], a.quarter[i], b.quarter[i]))
INLINE vec vec_low_bits_as_exponent(vec x)
    EACH_QUARTER(vreinterpretq_f32_u32(vshlq_n_u32(vreinterpretq_u32_f32(x.quarter[i]), 23)))

INLINE float32x4_t swap_four(float32x4_t x, const int distance) {
    if (distance == 1) return vrev64q_f32(x);
    return distance == 2 ? vextq_f32(x, x, 2) : x;
}
INLINE vec vec_swap(vec x, const int distance) EACH_QUARTER(swap_four(x.quarter[i ^ distance / 4], distance))

INLINE float32x4_t load_four_halves(const half *from) {
    return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from)));
}
INLINE vec vec_load_half(const half *from) EACH_QUARTER(load_four_halves(from + 4 * i))

#define ACROSS_LANES(name, pairwise, across)                                                       \
    INLINE float name(vec x) {                                                                     \
        return across(pairwise(pairwise(x.quarter[0], x.quarter[1]), pairwise(x.quarter[2], x.quarter[3]))); \
    }
ACROSS_LANES(vec_sum, vaddq_f32, vaddvq_f32)
ACROSS_LANES(vec_peak, vmaxnmq_f32, vmaxnmvq_f32)

INLINE void vec_store(float *to, vec x) {
    UNROLL for (int i = 0; i < QUARTERS; i++) vst1q_f32(to + 4 * i, x.quarter[i]);
}

INLINE void vec_store_half(half *to, vec x) {
    UNROLL for (int i = 0; i < QUARTERS; i++)
        vst1_u16(to + 4 * i, vreinterpret_u16_f16(vcvt_f16_f32(x.quarter[i])));
}

INLINE int8x8_t eight_bytes(float32x4_t low, float32x4_t high) {
    return vqmovn_s16(vcombine_s16(vqmovn_s32(vcvtnq_s32_f32(low)), vqmovn_s32(vcvtnq_s32_f32(high))));
}

INLINE vec vec_size(vec x) { return vec_abs(x); }

INLINE void store_block(Block *block, vec low, vec high) {
    int8_t *to = block->values;
    UNROLL for (int i = 0; i < QUARTERS; i += 2) {
        vst1_s8(to + 4 * i, eight_bytes(low.quarter[i], low.quarter[i + 1]));
        vst1_s8(to + LANES + 4 * i, eight_bytes(high.quarter[i], high.quarter[i + 1]));
    }
}

/* Four columns of four rows. */
INLINE int8x16_t load_weights(const int bits, int8x16_t levels, const uint8_t *quants, int group) {
    uint8x16_t bytes = vld1q_u8(quants + group % bits * GROUP_BYTES);
    if (bits == 8) return vreinterpretq_s8_u8(veorq_u8(bytes, vdupq_n_u8(128)));
    uint8x16_t indices = group >= 4 ? vshrq_n_u8(bytes, 4) : vandq_u8(bytes, vdupq_n_u8(15));
    return vqtbl1q_s8(levels, indices);
}

/* Adds to each row's sum its four weights times the four values in one lane. */
INLINE int32x4_t add_dots(int32x4_t sums, int8x16_t weights, int8x16_t values, const int lane) {
    switch (lane) { /* the instruction takes a literal */
    case 0: ADD_DOTS(sums, weights, values, 0); break;
    case 1: ADD_DOTS(sums, weights, values, 1); break;
    case 2: ADD_DOTS(sums, weights, values, 2); break;
    default: ADD_DOTS(sums, weights, values, 3); break;
    }
    return sums;
}

INLINE void multiply_panel(const int bits, const int tokens, const int8_t *table,
                           const uint8_t *quants, const half *scales, const Block *inputs, int blocks,
                           float products[][PANEL]) {
    int8x16_t levels = bits == 4 ? vld1q_s8(table) : vdupq_n_s8(0);
    memset(products, 0, tokens * sizeof *products);
    for (int b = 0; b < blocks; b++, quants += BLOCK_BYTES(bits), scales += PANEL) {
        int8x16_t values[TOKEN_GROUP][2];
        UNROLL for (int t = 0; t < tokens; t++) {
            values[t][0] = vld1q_s8(inputs[t * blocks + b].values);
            values[t][1] = vld1q_s8(inputs[t * blocks + b].values + 16);
        }
        prefetch(scales);
        for (int row = 0; row < PANEL; row += 4) {
            int32x4_t sums[TOKEN_GROUP];
            UNROLL for (int t = 0; t < tokens; t++) sums[t] = vdupq_n_s32(0);
            UNROLL for (int line = 0; line < bits / 4; line++) prefetch(quants + row * bits * 4 + line * 64);
            UNROLL for (int group = 0; group < 8; group++) {
                int8x16_t weights = load_weights(bits, levels, quants + row * 4, group);
                UNROLL for (int t = 0; t < tokens; t++)
                    sums[t] = add_dots(sums[t], weights, values[t][group / 4], group % 4);
            }
            float32x4_t row_scales = load_four_halves(scales + row);
            UNROLL for (int t = 0; t < tokens; t++) {
                float32x4_t scale = vmulq_n_f32(row_scales, inputs[t * blocks + b].scale);
                float32x4_t total = vld1q_f32(products[t] + row);
                vst1q_f32(products[t] + row, vfmaq_f32(total, vcvtq_f32_s32(sums[t]), scale));
            }
        }
    }
}

#include "arithmetic.h"

#ifdef __clang__
#pragma clang attribute pop
#endif

const KernelSet NEON_SET = KERNEL_SET("neon", supported);
#endif
