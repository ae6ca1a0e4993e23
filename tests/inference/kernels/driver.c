/* Checks every kernel set that the processor runs against plain arithmetic, with no Python.
 *
 * Each buffer has exactly the size that the kernels are promised, so that a sanitizer sees any
 * step past its end. Prints the name of each set that passes. */
#include <stdio.h>
#include <stdlib.h>

#include "half.h"

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

static Pool *pools[2];
static int set, failures;
static void *allocations[64];
static int allocated;

static void *zeros(size_t count, size_t size) { return allocations[allocated++] = calloc(count, size); }

static void free_all(void) {
    while (allocated) free(allocations[--allocated]);
}

static int padded(int size) { return CEIL_DIV(size, PANEL) * PANEL; }

static uint64_t state;

static float uniform(void) {
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (float)(state >> 40) / (1 << 23) - 1;
}

static float *random_rows(int rows, int columns, int stride) {
    float *numbers = zeros((size_t)rows * stride, sizeof(float));
    for (int r = 0; r < rows; r++)
        for (int c = 0; c < columns; c++) numbers[r * stride + c] = uniform();
    return numbers;
}

static float *copy(const float *numbers, int count) {
    return memcpy(zeros(count, sizeof(float)), numbers, count * sizeof(float));
}

static void expect(const char *what, double actual, double expected, double most) {
    if (!(fabs(actual - expected) <= most) && failures++ < 10)
        fprintf(stderr, "%s, %s: %g, not %g within %g\n", ft_set_name(set), what, actual, expected, most);
}

static void run(int pool, const Op *op, const Step *step) {
    expect("memory", ft_run(pools[pool], set, op, 1, step), 1, 0);
}

typedef enum { WIDE, NARROW, MIXED, EVEN, MIXED_EVEN, LAYOUTS } Layout;

/* Packs random weights, and reads them back as `rounded`. A mixed matrix has 8-bit ends. */
static Matrix random_matrix(int rows, int columns, Layout layout, float **rounded) {
    int panels = CEIL_DIV(rows, PANEL), blocks = CEIL_DIV(columns, BLOCK), stride = padded(columns);
    int is_mixed = layout == MIXED || layout == MIXED_EVEN, from = is_mixed;
    int to = layout == WIDE ? 0 : MAX(from, panels - is_mixed), is_even = layout >= EVEN && to > from;
    float *weights = random_rows(rows, columns, columns);
    for (int i = 0; is_even && i < rows * columns; i++) weights[i] = floorf(8 * weights[i]) / 8;
    Matrix matrix = {zeros((2 * panels - (to - from)) * blocks, BLOCK_BYTES(4)),
                     zeros(panels * blocks, PANEL * sizeof(half)),
                     is_even ? zeros((to - from) * blocks, PANEL * sizeof(half)) : NULL,
                     rows, columns, from, to};
    for (int p = 0; p < panels; p++) {
        Panel it = panel_of(&matrix, p);
        ft_pack(pools[1], weights + p * PANEL * columns, MIN(PANEL, rows - p * PANEL), columns,
                it.levels ? 4 : 8, (uint8_t *)it.quants, (half *)it.scales, (half *)it.bases);
    }
    int32_t *tokens = zeros(rows, sizeof *tokens);
    for (int r = 0; r < rows; r++) tokens[r] = r;
    *rounded = zeros(rows * stride, sizeof(float));
    run(1, &(Op){.kind = OP_EMBED, .output = *rounded, .output_stride = stride, .matrix = matrix},
        &(Step){.tokens = tokens, .count = rows});
    for (int r = 0; r < rows; r++)
        for (int c = 0; c < stride; c++)
            expect("embed", (*rounded)[r * stride + c], c < columns ? weights[r * columns + c] : 0,
                   layout == WIDE || is_even ? 0.02 : 0.3);
    return matrix;
}

/* A row of x, normed if the operation asks, times a row of weights. `noise` is the size of the
 * error that rounding x to 8 bits makes in it, or to the 7 that AVX2's 16-bit sums leave. */
static double dot(const Op *op, const float *x, const float *weights, double *noise) {
    int columns = op->matrix.columns;
    double mean = 0, squares = 0, sum = 0, x_squares = 0, weight_squares = 0;
    for (int c = 0; c < columns && op->shift; c++) mean += x[c] / columns;
    for (int c = 0; c < columns; c++) squares += (x[c] - mean) * (x[c] - mean);
    for (int c = 0; c < columns; c++) {
        double value = op->norm ? (x[c] - mean) * op->norm[c] / sqrt(squares / columns + op->epsilon) : x[c];
        if (op->shift) value += op->shift[c];
        sum += value * weights[c];
        x_squares += value * value;
        weight_squares += weights[c] * weights[c];
    }
    *noise = (strcmp(ft_set_name(set), "avx2") ? 0.006 : 0.012) * sqrt(x_squares * weight_squares / columns);
    return sum;
}

static void check_product(OpKind kind, Layout layout, int tokens, int width, int columns) {
    int rows = kind == OP_GATE ? CEIL_DIV(width, LANES) * PANEL : width;
    int in = padded(columns), out = padded(width), outputs = kind == OP_LOGITS ? (tokens + 1) / 2 : tokens;
    float *rounded, *before = random_rows(outputs, width, out), *results[2];
    Op op = {.kind = kind, .input = random_rows(tokens, columns, in), .input_stride = in,
             .output_stride = out, .matrix = random_matrix(rows, columns, layout, &rounded),
             .norm = kind == OP_ADD ? NULL : random_rows(1, columns, in), .epsilon = 0.01f,
             .shift = kind == OP_GELU ? random_rows(1, columns, in) : NULL,
             .bias = kind == OP_GATE || kind == OP_LOGITS ? NULL : random_rows(1, width, out)};
    for (int pool = 0; pool < 2; pool++) {
        op.output = results[pool] = copy(before, outputs * out);
        run(pool, &op, &(Step){.count = tokens, .outputs = outputs, .logits = op.output});
    }
    expect("threads", memcmp(results[0], results[1], outputs * out * sizeof(float)), 0, 0);
    for (int t = 0; t < outputs; t++)
        for (int i = 0; i < width; i++) {
            const float *x = op.input + (tokens - outputs + t) * in;
            int row = kind == OP_GATE ? i / LANES * PANEL + i % LANES : i;
            double noise, other_noise, expected = dot(&op, x, rounded + row * in, &noise);
            if (op.bias) expected += op.bias[i];
            if (kind == OP_ADD) expected += before[t * out + i];
            if (kind == OP_GELU) expected *= (1 + tanh(0.7978845608 * (expected + 0.044715 * pow(expected, 3)))) / 2;
            if (kind == OP_GATE) {
                double other = dot(&op, x, rounded + (row + LANES) * in, &other_noise);
                noise = noise * (fabs(other) + other_noise) + other_noise * fabs(expected);
                expected *= other / (1 + exp(-expected));
            }
            expect("product", op.output[t * out + i], expected, 6 * noise + 1e-4 * fabs(expected) + 1e-5);
        }
    free_all();
}

static void rotate_heads(float *row, int heads, int size, const float *cos, const float *sin) {
    for (float *x = row; x < row + heads * size; x += size)
        for (int i = 0, pairs = size / 2; i < pairs; i++) {
            float first = x[i], second = x[i + pairs];
            x[i] = first * cos[i] - second * sin[i];
            x[i + pairs] = second * cos[i] + first * sin[i];
        }
}

static float *attend_in_chunks(int pool, Op op, Step whole, int chunk) {
    int cached = 2 * op.key_heads * whole.capacity * head_width(op.head_size), pairs = op.head_size / 2;
    float *input = copy(op.input, whole.count * op.input_stride); /* it is rotated in place */
    float *output = zeros(whole.count * op.output_stride, sizeof(float));
    Step step = {.capacity = whole.capacity, .keys = zeros(cached, sizeof(half)),
                 .values = zeros(cached, sizeof(half))};
    for (; step.start < whole.count; step.start += chunk) {
        step.count = MIN(chunk, whole.count - step.start);
        step.cos = whole.cos + step.start * pairs;
        step.sin = whole.sin + step.start * pairs;
        op.input = input + step.start * op.input_stride;
        op.output = output + step.start * op.output_stride;
        run(pool, &op, &step);
    }
    return output;
}

static void check_attention(int tokens, int queries, int keys, int size, int window) {
    int in = padded((queries + 2 * keys) * size), out = padded(queries * size), pairs = size / 2;
    float *qkv = random_rows(tokens, (queries + 2 * keys) * size, in);
    Op op = {.kind = OP_ATTEND, .input = qkv, .input_stride = in, .output_stride = out, .layer = 1,
             .window = window, .query_heads = queries, .key_heads = keys, .head_size = size};
    Step step = {.count = tokens, .capacity = CEIL_DIV(tokens, PAGE) * PAGE,
                 .cos = random_rows(tokens, pairs, pairs), .sin = random_rows(tokens, pairs, pairs)};
    float *actual = attend_in_chunks(0, op, step, tokens);
    for (int chunk = 1; chunk < 100; chunk *= 37)
        expect("chunks", memcmp(actual, attend_in_chunks(1, op, step, chunk), tokens * out * sizeof(float)), 0, 0);
    for (int t = 0; t < tokens; t++)
        rotate_heads(qkv + t * in, queries + keys, size, step.cos + t * pairs, step.sin + t * pairs);
    for (int t = 0; t < tokens; t++)
        for (int head = 0; head < queries; head++) {
            double total = 0, sums[MAX_HEAD] = {0};
            for (int slot = window ? MAX(0, t + 1 - window) : 0; slot <= t; slot++) {
                const float *key = qkv + slot * in + (queries + head / (queries / keys)) * size;
                double score = 0;
                for (int i = 0; i < size; i++) score += qkv[t * in + head * size + i] * key[i];
                double weight = exp(score / sqrt(size));
                total += weight;
                for (int i = 0; i < size; i++) sums[i] += weight * key[keys * size + i];
            }
            for (int i = 0; i < size; i++)
                expect("attention", actual[t * out + head * size + i], sums[i] / total, 6e-4);
        }
    free_all();
}

int main(void) {
    static const int products[][3] = {{1, 1, 1}, {2, 17, 31}, {3, 32, 32}, {4, 33, 33}, {13, 290, 100}};
    static const int attentions[][5] = {{1, 1, 1, 2, 0},   {64, 9, 3, 22, 0},   {30, 2, 2, 256, 5},
                                        {70, 7, 1, 80, 1}, {320, 2, 1, 16, 0}, {530, 2, 2, 6, 70}};
    pools[0] = ft_pool_start(1);
    pools[1] = ft_pool_start(3);
    for (set = 0; ft_set_name(set); set++) {
        if (!*ft_set_name(set)) continue;
        state = 1; /* the same numbers, whichever other sets the processor has */
        for (int i = 0; i < COUNT(products); i++)
            for (OpKind kind = OP_PROJECT; kind <= OP_GELU; kind++)
                for (Layout layout = WIDE; layout < LAYOUTS; layout++)
                    check_product(kind, layout, products[i][0], products[i][1], products[i][2]);
        for (int i = 0; i < COUNT(attentions); i++) {
            const int *sizes = attentions[i];
            check_attention(sizes[0], sizes[1], sizes[2], sizes[3], sizes[4]);
        }
        if (!failures) puts(ft_set_name(set));
    }
    ft_pool_stop(pools[0]);
    ft_pool_stop(pools[1]);
    return failures != 0;
}
