/* AVX2 with FMA and F16C: nearly every x86 processor since 2013. */
#include "kernels.h"
#ifdef X86
#include "x86.h"

static int supported(void) { return processor_has(0, 0, 0x6); }

#if defined(__clang__)
#pragma clang attribute push(__attribute__((target("avx2,fma,f16c"))), apply_to = function)
#elif defined(__GNUC__)
#pragma GCC target("avx2,fma,f16c")
#endif

enum { SPAN = 1 };
typedef struct {
    __m256 low, high;
} vec;

#define BOTH_HALVES(name, operation) \
    INLINE vec name(vec a, vec b) { return (vec){operation(a.low, b.low), operation(a.high, b.high)}; }
BOTH_HALVES(vec_add, _mm256_add_ps)
BOTH_HALVES(vec_mul, _mm256_mul_ps)
BOTH_HALVES(vec_div, _mm256_div_ps)
BOTH_HALVES(vec_max, _mm256_max_ps)
BOTH_HALVES(vec_min, _mm256_min_ps)
BOTH_HALVES(vec_clear_bits, _mm256_andnot_ps)

#define ACROSS_LANES(name, operation)                                      \
    INLINE float name(vec x) {                                             \
        __m256 all = operation(x.low, x.high);                             \
        all = operation(all, _mm256_permute2f128_ps(all, all, 1));         \
        all = operation(all, _mm256_permute_ps(all, 0x4e));                \
        return _mm256_cvtss_f32(operation(all, _mm256_permute_ps(all, 0xb1))); \
    }
ACROSS_LANES(vec_sum, _mm256_add_ps)
ACROSS_LANES(vec_peak, _mm256_max_ps)

INLINE vec vec_all(float x) { return (vec){_mm256_set1_ps(x), _mm256_set1_ps(x)}; }
INLINE vec vec_abs(vec x) { return vec_clear_bits(vec_all(-0.0f), x); }
INLINE vec vec_load(const float *from) { return (vec){_mm256_loadu_ps(from), _mm256_loadu_ps(from + 8)}; }

INLINE void vec_store(float *to, vec x) {
    _mm256_storeu_ps(to, x.low);
    _mm256_storeu_ps(to + 8, x.high);
}

INLINE vec vec_fma(vec a, vec b, vec c) {
    return (vec){_mm256_fmadd_ps(a.low, b.low, c.low), _mm256_fmadd_ps(a.high, b.high, c.high)};
}

INLINE __m256 swap_eight(__m256 x, const int distance) {
    if (distance == 4) return _mm256_permute2f128_ps(x, x, 1);
    return distance == 1 ? _mm256_permute_ps(x, 0xb1) : _mm256_permute_ps(x, 0x4e);
}

INLINE vec vec_swap(vec x, const int distance) {
    if (distance == 8) return (vec){x.high, x.low};
    return (vec){swap_eight(x.low, distance), swap_eight(x.high, distance)};
}

INLINE __m256 load_eight_halves(const half *from) {
    return _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)from));
}

INLINE vec vec_load_half(const half *from) {
    return (vec){load_eight_halves(from), load_eight_halves(from + 8)};
}

INLINE void vec_store_half(half *to, vec x) {
    _mm_storeu_si128((__m128i *)to, _mm256_cvtps_ph(x.low, _MM_FROUND_TO_NEAREST_INT));
    _mm_storeu_si128((__m128i *)(to + 8), _mm256_cvtps_ph(x.high, _MM_FROUND_TO_NEAREST_INT));
}

INLINE vec vec_low_bits_as_exponent(vec x) {
    return (vec){_mm256_castsi256_ps(_mm256_slli_epi32(_mm256_castps_si256(x.low), 23)),
                 _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_castps_si256(x.high), 23))};
}

INLINE __m256i to_int16(vec x) {
    return _mm256_packs_epi32(_mm256_cvtps_epi32(x.low), _mm256_cvtps_epi32(x.high));
}

/* Products are added in 16 bits, which takes half the instructions that 32 bits would. So of 16
 * activations, columns 0, 1, 4, 5, 8, 9, 12, 13 meet in one sum, and the other eight in a second.
 * Nothing overflows, whatever the weights, if after rounding two neighbours add up to at most 128
 * (255 * 128 < 2^15) and eight to at most 258 (127 * 258 < 2^15). That costs them about a bit. */
INLINE vec vec_size(vec x) {
    vec pairs = vec_abs(x);
    pairs = vec_add(pairs, vec_swap(pairs, 1));
    vec eights = vec_add(pairs, vec_swap(pairs, 4));
    eights = vec_add(eights, vec_swap(eights, 8));
    return vec_max(pairs, vec_mul(eights, vec_all(0.5f)));
}

INLINE void store_block(Block *block, vec low, vec high) {
    __m256i bytes = _mm256_packs_epi16(to_int16(low), to_int16(high));
    __m256i order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7); /* packing works within halves */
    bytes = _mm256_permutevar8x32_epi32(bytes, order);
    _mm256_storeu_si256((__m256i *)block->values, bytes);
    /* These may wrap around, as the sums that start from them do, which then end up right. */
    __m256i sums = _mm256_maddubs_epi16(_mm256_set1_epi8(-128), bytes);
    sums = _mm256_add_epi16(sums, _mm256_shuffle_epi32(sums, 0x4e));
    sums = _mm256_add_epi16(sums, _mm256_shuffle_epi32(sums, 0xb1));
    sums = _mm256_sub_epi16(_mm256_setzero_si256(), sums);
    block->offsets[0] = _mm256_extract_epi32(sums, 0);
    block->offsets[1] = _mm256_extract_epi32(sums, 4);
}

#ifdef __GNUC__
/* Left free, the compiler reorders the sums and spills the terms. */
#define KEEP_IN_ORDER(sum) __asm__ volatile("" : "+x"(sum) : : "memory")
#else
#define KEEP_IN_ORDER(sum) ((void)0)
#endif

/* Four columns of eight rows, each plus 128. */
INLINE __m256i load_weights(const int bits, __m256i levels, const uint8_t *quants, int group) {
    __m256i bytes = _mm256_loadu_si256((const __m256i *)(quants + group % bits * GROUP_BYTES));
    if (bits == 8) return bytes;
    if (group >= 4) bytes = _mm256_srli_epi16(bytes, 4);
    return _mm256_shuffle_epi8(levels, _mm256_and_si256(bytes, _mm256_set1_epi8(15)));
}

/* The products of 16 rows with the first or the second 16 activations of a block. */
INLINE void multiply_part(const int bits, const int tokens, __m256i levels, const uint8_t *quants,
                          const int part, const Block *inputs, int blocks, __m256i sums[][2]) {
    UNROLL for (int t = 0; t < tokens; t++)
        sums[t][0] = sums[t][1] = _mm256_set1_epi32(inputs[t * blocks].offsets[part]);
    UNROLL for (int group = 4 * part; group < 4 * part + 4; group++) {
        if (group < bits) prefetch(quants + group * GROUP_BYTES);
        __m256i weights[2] = {load_weights(bits, levels, quants, group),
                              load_weights(bits, levels, quants + 32, group)};
        UNROLL for (int t = 0; t < tokens; t++) {
            __m256i values = _mm256_set1_epi32(four_values(&inputs[t * blocks], group));
            UNROLL for (int side = 0; side < 2; side++) {
                sums[t][side] = _mm256_add_epi16(sums[t][side], _mm256_maddubs_epi16(weights[side], values));
                KEEP_IN_ORDER(sums[t][side]);
            }
        }
    }
    UNROLL for (int t = 0; t < tokens; t++)
        UNROLL for (int side = 0; side < 2; side++)
            sums[t][side] = _mm256_madd_epi16(sums[t][side], _mm256_set1_epi16(1));
}

/* EVEN_LEVELS are their own indices, and so small that a whole block adds up in 16 bits. */
INLINE void multiply_even(const int tokens, const uint8_t *quants, const half *scales,
                          const Block *inputs, int blocks, float products[][PANEL]) {
    for (int b = 0; b < blocks; b++, quants += BLOCK_BYTES(4), scales += PANEL) {
        prefetch(scales);
        for (int row = 0; row < PANEL; row += LANES) {
            __m256i sums[TOKEN_GROUP][2];
            UNROLL for (int group = 0; group < 8; group++) {
                const uint8_t *line = quants + row * 4 + group % 4 * GROUP_BYTES;
                if (group < 4) prefetch(line);
                __m256i weights[2];
                UNROLL for (int side = 0; side < 2; side++) {
                    __m256i bytes = _mm256_loadu_si256((const __m256i *)line + side);
                    if (group >= 4) bytes = _mm256_srli_epi16(bytes, 4);
                    weights[side] = _mm256_and_si256(bytes, _mm256_set1_epi8(15));
                }
                UNROLL for (int t = 0; t < tokens; t++) {
                    __m256i values = _mm256_set1_epi32(four_values(&inputs[t * blocks + b], group));
                    UNROLL for (int side = 0; side < 2; side++) {
                        __m256i pairs = _mm256_maddubs_epi16(weights[side], values);
                        sums[t][side] = group ? _mm256_add_epi16(sums[t][side], pairs) : pairs;
                        KEEP_IN_ORDER(sums[t][side]);
                    }
                }
            }
            vec row_scales = vec_load_half(scales + row);
            UNROLL for (int t = 0; t < tokens; t++) {
                vec wide = {_mm256_cvtepi32_ps(_mm256_madd_epi16(sums[t][0], _mm256_set1_epi16(1))),
                            _mm256_cvtepi32_ps(_mm256_madd_epi16(sums[t][1], _mm256_set1_epi16(1)))};
                vec scale = vec_mul(row_scales, vec_all(inputs[t * blocks + b].scale));
                vec_store(products[t] + row, vec_fma(wide, scale, vec_load(products[t] + row)));
            }
        }
    }
}

INLINE void multiply_panel(const int bits, const int tokens, const int8_t *table,
                           const uint8_t *quants, const half *scales, const Block *inputs, int blocks,
                           float products[][PANEL]) {
    __m256i levels = _mm256_set1_epi8(-128);
    if (bits == 4)
        levels = _mm256_xor_si256(levels, _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)table)));
    memset(products, 0, tokens * sizeof *products);
    if (bits == 4 && table == EVEN_LEVELS) {
        multiply_even(tokens, quants, scales, inputs, blocks, products);
        return;
    }
    for (int b = 0; b < blocks; b++, quants += BLOCK_BYTES(bits), scales += PANEL) {
        prefetch(scales);
        for (int row = 0; row < PANEL; row += LANES) {
            __m256i first[TOKEN_GROUP][2], second[TOKEN_GROUP][2];
            multiply_part(bits, tokens, levels, quants + row * 4, 0, inputs + b, blocks, first);
            multiply_part(bits, tokens, levels, quants + row * 4, 1, inputs + b, blocks, second);
            vec row_scales = vec_load_half(scales + row);
            UNROLL for (int t = 0; t < tokens; t++) {
                vec sums = {_mm256_cvtepi32_ps(_mm256_add_epi32(first[t][0], second[t][0])),
                            _mm256_cvtepi32_ps(_mm256_add_epi32(first[t][1], second[t][1]))};
                vec scale = vec_mul(row_scales, vec_all(inputs[t * blocks + b].scale));
                vec_store(products[t] + row, vec_fma(sums, scale, vec_load(products[t] + row)));
            }
        }
    }
}

#include "arithmetic.h"

#ifdef __clang__
#pragma clang attribute pop
#endif

const KernelSet AVX2_SET = KERNEL_SET("avx2", supported);
#endif
