/* AVX-512 with VNNI: Intel since Cascade Lake and Ice Lake, AMD since Zen 4. */
#include "kernels.h"
#ifdef X86
#include "x86.h"

static int supported(void) {
    const unsigned foundation = 1u << 16, bytes_and_words = 1u << 30, vnni = 1u << 11;
    return processor_has(foundation | bytes_and_words, vnni, 0xe6);
}

#if defined(__clang__)
#pragma clang attribute push(__attribute__((target("avx512f,avx512bw,avx512vnni,fma,f16c"))), apply_to = function)
#elif defined(__GNUC__)
#pragma GCC target("avx512f,avx512bw,avx512vnni,fma,f16c")
#endif

enum { SPAN = 4 };
typedef __m512 vec;
#define vec_all _mm512_set1_ps
#define vec_load _mm512_loadu_ps
#define vec_store _mm512_storeu_ps
#define vec_add _mm512_add_ps
#define vec_mul _mm512_mul_ps
#define vec_div _mm512_div_ps
#define vec_fma _mm512_fmadd_ps
#define vec_max _mm512_max_ps
#define vec_min _mm512_min_ps
#define vec_abs _mm512_abs_ps
#define vec_size _mm512_abs_ps
#define vec_sum _mm512_reduce_add_ps
#define vec_peak _mm512_reduce_max_ps

/* Lane i takes the value of lane i ^ distance. */
INLINE vec vec_swap(vec x, const int distance) {
    if (distance < 4) return distance == 1 ? _mm512_permute_ps(x, 0xb1) : _mm512_permute_ps(x, 0x4e);
    return distance == 4 ? _mm512_shuffle_f32x4(x, x, 0xb1) : _mm512_shuffle_f32x4(x, x, 0x4e);
}

INLINE vec vec_load_half(const half *from) {
    return _mm512_cvtph_ps(_mm256_loadu_si256((const __m256i *)from));
}

INLINE void vec_store_half(half *to, vec x) {
    _mm256_storeu_si256((__m256i *)to, _mm512_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
}

INLINE vec vec_low_bits_as_exponent(vec x) {
    return _mm512_castsi512_ps(_mm512_slli_epi32(_mm512_castps_si512(x), 23));
}

INLINE void store_block(Block *block, vec low, vec high) {
    int8_t *to = block->values;
    __m512i first = _mm512_cvtps_epi32(low), second = _mm512_cvtps_epi32(high);
    _mm_storeu_si128((__m128i *)to, _mm512_cvtsepi32_epi8(first));
    _mm_storeu_si128((__m128i *)(to + LANES), _mm512_cvtsepi32_epi8(second));
    block->offsets[0] = -128 * _mm512_reduce_add_epi32(_mm512_add_epi32(first, second));
}

INLINE __m512i add_dots(__m512i sums, __m512i weights, __m512i values) {
#if defined(__GNUC__) && !defined(__clang__)
    /* Given the intrinsic, GCC copies the sum to another register and back at each use. */
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(weights), "v"(values));
    return sums;
#else
    return _mm512_dpbusd_epi32(sums, weights, values);
#endif
}

INLINE void multiply_panel(const int bits, const int tokens, const int8_t *table,
                           const uint8_t *quants, const half *scales, const Block *inputs, int blocks,
                           float products[][PANEL]) {
    const __m512i nibble = _mm512_set1_epi8(15);
    __m512i levels = _mm512_set1_epi8(-128);
    if (bits == 4)
        levels = _mm512_xor_si512(levels, _mm512_broadcast_i32x4(_mm_loadu_si128((const __m128i *)table)));
    vec totals[TOKEN_GROUP][2];
    UNROLL for (int t = 0; t < tokens; t++) totals[t][0] = totals[t][1] = vec_all(0);
    for (int b = 0; b < blocks; b++, quants += BLOCK_BYTES(bits), scales += PANEL) {
        __m512i sums[TOKEN_GROUP][2], weights[2];
        UNROLL for (int t = 0; t < tokens; t++)
            sums[t][0] = sums[t][1] = _mm512_set1_epi32(inputs[t * blocks + b].offsets[0]);
        prefetch(scales);
        UNROLL for (int group = 0; group < 8; group++) {
            UNROLL for (int side = 0; side < 2; side++) {
                const uint8_t *line = quants + group % bits * GROUP_BYTES + side * 64;
                __m512i bytes = _mm512_loadu_si512(line);
                if (group < bits) prefetch(line);
                else bytes = _mm512_srli_epi16(bytes, 4);
                weights[side] =
                    bits == 8 ? bytes : _mm512_shuffle_epi8(levels, _mm512_and_si512(bytes, nibble));
            }
            UNROLL for (int t = 0; t < tokens; t++) {
                __m512i values = _mm512_set1_epi32(four_values(&inputs[t * blocks + b], group));
                sums[t][0] = add_dots(sums[t][0], weights[0], values);
                sums[t][1] = add_dots(sums[t][1], weights[1], values);
            }
        }
        UNROLL for (int side = 0; side < 2; side++) {
            vec row_scales = vec_load_half(scales + side * LANES);
            UNROLL for (int t = 0; t < tokens; t++)
                totals[t][side] = vec_fma(_mm512_cvtepi32_ps(sums[t][side]),
                                          vec_mul(row_scales, vec_all(inputs[t * blocks + b].scale)),
                                          totals[t][side]);
        }
    }
    UNROLL for (int t = 0; t < tokens; t++) {
        vec_store(products[t], totals[t][0]);
        vec_store(products[t] + LANES, totals[t][1]);
    }
}

#include "arithmetic.h"

#ifdef __clang__
#pragma clang attribute pop
#endif

const KernelSet AVX512_SET = KERNEL_SET("avx512", supported);
#endif
