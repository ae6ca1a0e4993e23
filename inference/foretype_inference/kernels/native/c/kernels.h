/* The types that the C files share. library.py mirrors Op and Step field for field. */
#ifndef FORETYPE_KERNELS_H
#define FORETYPE_KERNELS_H

#include <stddef.h>
#include <stdint.h>

#if defined(_MSC_VER)
#define EXPORT __declspec(dllexport)
#define INLINE static __forceinline
#define UNROLL
#else
#define EXPORT __attribute__((visibility("default")))
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 8")
#endif

#if defined(__x86_64__) || (defined(_M_X64) && !defined(_M_ARM64EC))
#define X86 1
#elif defined(__aarch64__) || defined(_M_ARM64)
#define ARM64 1
#endif

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define CEIL_DIV(a, b) (((a) + (b) - 1) / (b))

enum {
    LANES = 16,       /* floats in a vector, in every kernel set */
    BLOCK = 32,       /* numbers that share one scale */
    PANEL = 32,       /* matrix rows that are stored, and multiplied, together */
    PAGE = 64,        /* cache slots whose keys are stored together */
    SEGMENT = 256,    /* cache slots that one softmax covers before it is merged */
    MAX_HEAD = 256,   /* the largest head size */
    TOKEN_GROUP = 4,  /* tokens that share each load of a weight */
    QUERY_GROUP = 24, /* queries that share each pass over a segment */
};

typedef uint16_t half;

/* A matrix is a run of panels, and a panel a run of blocks of 32 rows by 32 columns.
 *
 * An 8-bit block is [8 groups][32 rows][4 columns], so that one vector load holds four
 * columns of many rows, and no sum ever crosses lanes. Row 5, column 14 is byte
 * (14 / 4) * 128 + 5 * 4 + 14 % 4 = 406, and holds the weight plus 128.
 * A 4-bit block has group g in the low nibbles and group g + 4 in the high nibbles of the
 * same bytes, as indices into INT4_LEVELS. Each block has 32 scales, one for each row.
 *
 * Before rounding, each 32 weights and each 32 activations go through a Hadamard transform.
 * That leaves their dot product as it was, and spreads an outlier over the whole block, so
 * that it no longer sets a scale at which its neighbours round to nothing.
 *
 * The panels from `narrow_from` up to `narrow_to` are 4-bit, and the others 8-bit. If there are
 * `bases`, the 4-bit ones hold weights that came rounded to 16 even steps, and lose nothing more:
 * they are not transformed, and a weight is its block's base plus scale times one of EVEN_LEVELS. */
typedef struct {
    const uint8_t *quants;
    const half *scales, *bases; /* `bases` is NULL, or laid out as the narrow panels' scales */
    int32_t rows, columns, narrow_from, narrow_to;
} Matrix;

enum { GROUP_BYTES = PANEL * 4 };
#define BLOCK_BYTES(bits) (PANEL * BLOCK * (bits) / 8)

extern const int8_t INT4_LEVELS[16], EVEN_LEVELS[16];

typedef struct {
    const uint8_t *quants;
    const half *scales, *bases;
    const int8_t *levels; /* NULL for 8 bits */
} Panel;

INLINE Panel panel_of(const Matrix *matrix, int index) {
    size_t blocks = CEIL_DIV(matrix->columns, BLOCK);
    int narrow_before = MAX(0, MIN(index, matrix->narrow_to) - matrix->narrow_from);
    Panel panel = {matrix->quants + (2 * index - narrow_before) * blocks * BLOCK_BYTES(4),
                   matrix->scales + index * blocks * PANEL, NULL, NULL};
    if (index >= matrix->narrow_from && index < matrix->narrow_to) {
        panel.levels = matrix->bases ? EVEN_LEVELS : INT4_LEVELS;
        if (matrix->bases) panel.bases = matrix->bases + narrow_before * blocks * PANEL;
    }
    return panel;
}

/* 32 activations. `offsets` is -128 times their sum, in the parts that a set adds them in, and
 * cancels the 128 in each weight. A set that multiplies signed weights leaves it unwritten. */
typedef struct {
    int8_t values[BLOCK];
    float scale, total; /* the total is written only for a panel with bases */
    int32_t offsets[2];
} Block;

typedef enum { OP_EMBED, OP_PROJECT, OP_ADD, OP_GATE, OP_LOGITS, OP_GELU, OP_ATTEND } OpKind;

/* One recorded operation. Strides count floats, and are multiples of PANEL. */
typedef struct {
    int32_t kind;
    const float *input;
    float *output;
    int32_t input_stride, output_stride;
    Matrix matrix;
    /* Each may be NULL. A `shift` makes the norm a layer norm. For attention, `norm` holds the
     * weights of an RMS norm of each query head, followed by those for each key head. */
    const float *norm, *shift, *bias;
    float epsilon;
    int32_t layer, window, query_heads, key_heads, head_size; /* a window of 0 is none */
} Op;

/* What changes from one run of the operations to the next.
 * keys are [layer][head][slot / PAGE][width][slot % PAGE], values [layer][head][slot][width],
 * where width is the head size rounded up to LANES. */
typedef struct {
    const int32_t *tokens;
    int32_t count, start, outputs, capacity;
    const float *cos, *sin; /* [count][head_size / 2] */
    half *keys, *values;
    float *logits;
} Step;

/* A softmax over some of the slots, not yet divided by its total. */
typedef struct {
    float peak, total;
    float sum[MAX_HEAD];
} Partial;

/* One query, and the slots [first, last) that it sees. */
typedef struct {
    const float *vector;
    int32_t first, last;
    Partial *result;
} Query;

/* The arithmetic, compiled once for each instruction set from arithmetic.h. */
typedef struct {
    const char *name;
    int (*supported)(void);
    void (*quantize)(const Op *op, const float *row, int transform, Block *blocks);
    void (*multiply)(const Op *op, int panel, const Block *blocks, int tokens, float *output);
    void (*place)(const Op *op, const Step *step, int token, int head);
    void (*attend)(const Query *queries, int count, int segment, const half *keys,
                   const half *values, int head_size);
    void (*merge)(Partial *into, const Partial *next, int head_size);
} KernelSet;

extern const KernelSet PORTABLE_SET, AVX2_SET, AVX512_SET, NEON_SET;

INLINE int head_width(int head_size) { return CEIL_DIV(head_size, LANES) * LANES; }

/* Where one head of one layer starts, in the keys and in the values alike. */
INLINE size_t head_start(const Op *op, const Step *step, int head) {
    return ((size_t)op->layer * op->key_heads + head) * step->capacity * head_width(op->head_size);
}

typedef struct Pool Pool;
typedef void (*Task)(void *context, int index);

EXPORT Pool *ft_pool_start(int threads);
EXPORT void ft_pool_stop(Pool *pool);
int pool_threads(const Pool *pool);
void pool_run(Pool *pool, Task task, void *context, int count);

EXPORT void ft_pack(Pool *pool, const float *weights, int rows, int columns, int bits,
                    uint8_t *quants, half *scales, half *bases);
void unpack_row(const Matrix *matrix, int row, float *output);

EXPORT const char *ft_set_name(int index);
EXPORT int ft_run(Pool *pool, int set_index, const Op *ops, int count, const Step *step);

#endif
