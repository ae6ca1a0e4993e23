/* Norms, products and attention, written once over a vector of 16 floats.
 *
 * Each set_*.c file defines the type `vec`, its vec_* operations, `store_block`, `multiply_panel`,
 * `prefetch` and SPAN (how many vectors wide attention works, given the registers), then includes
 * this. `vec_size` is what must stay within 127 once activations are rounded. */

enum { QUERY_TILE = 6 };

INLINE vec vec_exp(vec x) {
    /* The lower clamp keeps results, and products with them, clear of slow subnormals. */
    x = vec_min(vec_max(x, vec_all(-60)), vec_all(60));
    vec shifted = vec_fma(x, vec_all(1.44269504f), vec_all(0x1.8p23f + 127));
    vec whole = vec_add(shifted, vec_all(-0x1.8p23f - 127));
    vec rest = vec_fma(whole, vec_all(-0.693147181f), x);
    vec series = vec_fma(rest, vec_all(1 / 120.0f), vec_all(1 / 24.0f));
    series = vec_fma(series, rest, vec_all(1 / 6.0f));
    series = vec_fma(series, rest, vec_all(0.5f));
    series = vec_fma(series, rest, vec_all(1));
    series = vec_fma(series, rest, vec_all(1));
    return vec_mul(series, vec_low_bits_as_exponent(shifted));
}

/* The stages of the Hadamard transform that pair lanes within one vector. */
INLINE vec mix_lanes(vec x) {
    static const float signs[4][LANES] = {
        {1, -1, 1, -1, 1, -1, 1, -1, 1, -1, 1, -1, 1, -1, 1, -1},
        {1, 1, -1, -1, 1, 1, -1, -1, 1, 1, -1, -1, 1, 1, -1, -1},
        {1, 1, 1, 1, -1, -1, -1, -1, 1, 1, 1, 1, -1, -1, -1, -1},
        {1, 1, 1, 1, 1, 1, 1, 1, -1, -1, -1, -1, -1, -1, -1, -1},
    };
    UNROLL for (int stage = 0; stage < 4; stage++)
        x = vec_fma(x, vec_load(signs[stage]), vec_swap(x, 1 << stage));
    return x;
}

INLINE vec vec_abs_of(vec x) { return vec_max(x, vec_mul(x, vec_all(-1))); }

INLINE float sum_of_squares(const float *row, int size) {
    vec squares = vec_all(0);
    for (int i = 0; i < size; i += LANES) squares = vec_fma(vec_load(row + i), vec_load(row + i), squares);
    return vec_sum(squares);
}

/* Rows, norm weights and shifts are padded with zeros to a whole block. */
static void quantize(const Op *op, const float *row, int transform, Block *blocks) {
    int count = CEIL_DIV(op->matrix.columns, BLOCK);
    float gain = 1, mean = 0, columns = (float)op->matrix.columns;
    if (op->shift) {
        vec sums = vec_all(0);
        for (int i = 0; i < count * BLOCK; i += LANES) sums = vec_add(sums, vec_load(row + i));
        mean = vec_sum(sums) / columns;
    }
    if (op->norm) {
        float variance = sum_of_squares(row, count * BLOCK) / columns - mean * mean;
        gain = 1 / sqrtf(MAX(0, variance) + op->epsilon);
    }
    for (int b = 0; b < count; b++) {
        vec halves[2];
        UNROLL for (int h = 0; h < 2; h++) {
            int at = b * BLOCK + h * LANES;
            vec x = vec_load(row + at);
            if (op->shift) x = vec_add(x, vec_all(-mean));
            if (op->norm) x = vec_mul(x, vec_load(op->norm + at));
            /* The gain is applied last, through the scale. */
            halves[h] = op->shift ? vec_fma(vec_load(op->shift + at), vec_all(1 / gain), x) : x;
        }
        vec low = halves[0], high = halves[1];
        if (transform) {
            low = mix_lanes(vec_add(halves[0], halves[1]));
            high = mix_lanes(vec_fma(halves[1], vec_all(-1), halves[0]));
        }
        /* EVEN_LEVELS are too small for any sum to overflow. */
        float peak = vec_peak(transform ? vec_max(vec_size(low), vec_size(high))
                                        : vec_max(vec_abs_of(low), vec_abs_of(high)));
        vec inverse = vec_all(peak > 1e-30f ? 127 / peak : 0);
        store_block(&blocks[b], vec_mul(low, inverse), vec_mul(high, inverse));
        /* Two transforms multiply by BLOCK. */
        blocks[b].scale = peak * gain / (transform ? 127 * BLOCK : 127);
        if (transform) continue;
        int32_t total = 0;
        for (int i = 0; i < BLOCK; i++) total += blocks[b].values[i];
        blocks[b].total = (float)total * blocks[b].scale;
    }
}

/* value / (1 + exp(-argument)) */
INLINE vec times_sigmoid(vec value, vec argument) {
    return vec_div(value, vec_add(vec_all(1), vec_exp(vec_mul(argument, vec_all(-1)))));
}

/* With tanh, as a sigmoid of twice the argument. */
INLINE vec gelu(vec x) {
    vec cubic = vec_fma(vec_mul(x, x), vec_all(0.0713548163f), vec_all(1.59576912f));
    return times_sigmoid(x, vec_mul(x, cubic));
}

/* A gated matrix has 16 rows of the gate, then the same 16 of the other half, in each panel. */
INLINE void write_products(const Op *op, int panel, const float *products, float *row) {
    if (op->kind == OP_GATE) {
        vec gate = vec_load(products), other = vec_load(products + LANES);
        vec_store(row + panel * LANES, times_sigmoid(vec_mul(gate, other), gate));
        return;
    }
    for (int i = 0; i < PANEL; i += LANES) {
        int at = panel * PANEL + i;
        vec value = vec_load(products + i);
        if (op->bias) value = vec_add(value, vec_load(op->bias + at));
        if (op->kind == OP_ADD) value = vec_add(value, vec_load(row + at));
        vec_store(row + at, op->kind == OP_GELU ? gelu(value) : value);
    }
}

INLINE void add_bases(const int tokens, const half *bases, const Block *inputs, int blocks,
                     float products[][PANEL]) {
    for (int row = 0; row < PANEL; row += LANES) {
        vec sums[TOKEN_GROUP];
        UNROLL for (int t = 0; t < tokens; t++) sums[t] = vec_load(products[t] + row);
        for (int b = 0; b < blocks; b++) {
            if (!row) prefetch(bases + b * PANEL);
            vec base = vec_load_half(bases + b * PANEL + row);
            UNROLL for (int t = 0; t < tokens; t++)
                sums[t] = vec_fma(base, vec_all(inputs[t * blocks + b].total), sums[t]);
        }
        UNROLL for (int t = 0; t < tokens; t++) vec_store(products[t] + row, sums[t]);
    }
}

static void multiply(const Op *op, int panel, const Block *blocks, int tokens, float *output) {
    int count = CEIL_DIV(op->matrix.columns, BLOCK);
    Panel it = panel_of(&op->matrix, panel);
    for (int token = 0; token < tokens; token += TOKEN_GROUP) {
        float products[TOKEN_GROUP][PANEL];
        const Block *inputs = blocks + (size_t)token * count;
        int group = MIN(TOKEN_GROUP, tokens - token);
        /* Constant arguments let the compiler keep every sum in a register. */
#define CASE(n)                                                                                      \
    case n:                                                                                          \
        if (it.levels) multiply_panel(4, n, it.levels, it.quants, it.scales, inputs, count, products); \
        else multiply_panel(8, n, NULL, it.quants, it.scales, inputs, count, products);              \
        if (it.bases) add_bases(n, it.bases, inputs, count, products);                                  \
        break;
        switch (group) { CASE(1) CASE(2) CASE(3) CASE(4) }
#undef CASE
        for (int t = 0; t < group; t++)
            write_products(op, panel, products[t], output + (size_t)(token + t) * op->output_stride);
    }
}

INLINE void rotate(float *vector, const float *cos, const float *sin, int pairs, float gain) {
    for (int i = 0; i < pairs; i++) {
        float first = vector[i] * gain, second = vector[i + pairs] * gain;
        vector[i] = first * cos[i] - second * sin[i];
        vector[i + pairs] = second * cos[i] + first * sin[i];
    }
}

INLINE void normalize(float *vector, const float *weights, int size, float epsilon) {
    float squares = 0;
    for (int i = 0; i < size; i++) squares += vector[i] * vector[i];
    float gain = 1 / sqrtf(squares / (float)size + epsilon);
    for (int i = 0; i < size; i++) vector[i] *= gain * weights[i];
}

INLINE void to_halves(const float *vector, int size, half *halves) {
    float padded[MAX_HEAD];
    vec_store(padded + head_width(size) - LANES, vec_all(0));
    memcpy(padded, vector, size * sizeof(float));
    for (int i = 0; i < size; i += LANES) {
        vec finite = vec_min(vec_max(vec_load(padded + i), vec_all(-HALF_MAX)), vec_all(HALF_MAX));
        vec_store_half(halves + i, finite);
    }
}

/* Rotates one token's key and the queries that share it, and stores its key and value. */
static void place(const Op *op, const Step *step, int token, int head) {
    int size = op->head_size, width = head_width(size), slot = step->start + token;
    int shared = op->query_heads / op->key_heads;
    const float *cos = step->cos + token * (size / 2), *sin = step->sin + token * (size / 2);
    float *row = (float *)op->input + (size_t)token * op->input_stride;
    for (int query = head * shared; query < (head + 1) * shared; query++) {
        if (op->norm) normalize(row + query * size, op->norm, size, op->epsilon);
        rotate(row + query * size, cos, sin, size / 2, 1 / sqrtf((float)size));
    }
    float *key = row + (op->query_heads + head) * size;
    if (op->norm) normalize(key, op->norm + size, size, op->epsilon);
    rotate(key, cos, sin, size / 2, 1);
    size_t start = head_start(op, step, head);
    half halves[MAX_HEAD], *page = step->keys + start + (size_t)(slot - slot % PAGE) * width;
    to_halves(key, size, halves);
    for (int i = 0; i < size; i++) page[i * PAGE + slot % PAGE] = halves[i];
    to_halves(key + op->key_heads * size, size, step->values + start + (size_t)slot * width);
}

/* outputs[r][column + j] = the sum over k in [from, to) of factors[r][k] * table[k * stride + j].
 * Scores (k over a head) and weighted values (k over slots) both have this form. */
INLINE void weigh_tile(const int rows, const int span, const float *const *factors, int from, int to,
                       const half *table, int stride, float *const *outputs, int column) {
    vec sums[QUERY_TILE][SPAN], loaded[SPAN];
    UNROLL for (int r = 0; r < rows; r++)
        UNROLL for (int s = 0; s < span; s++) sums[r][s] = vec_all(0);
    for (int k = from; k < to; k++) {
        const half *line = table + (size_t)k * stride;
        UNROLL for (int s = 0; s < span; s++) {
            if (s % 2 == 0) prefetch(line + s * LANES);
            loaded[s] = vec_load_half(line + s * LANES);
        }
        UNROLL for (int r = 0; r < rows; r++) {
            vec factor = vec_all(factors[r][k]);
            UNROLL for (int s = 0; s < span; s++) sums[r][s] = vec_fma(factor, loaded[s], sums[r][s]);
        }
    }
    UNROLL for (int r = 0; r < rows; r++)
        UNROLL for (int s = 0; s < span; s++) vec_store(outputs[r] + column + s * LANES, sums[r][s]);
}

static void weigh(int rows, const float *const *factors, int from, int to, const half *table,
                  int width, float *const *outputs, int column) {
    for (int j = 0; j < width;) {
        int wide = width - j >= SPAN * LANES;
#define CASE(n)                                                                              \
    case n:                                                                                  \
        if (wide) weigh_tile(n, SPAN, factors, from, to, table + j, width, outputs, column + j); \
        else weigh_tile(n, 1, factors, from, to, table + j, width, outputs, column + j);     \
        break;
        switch (rows) { CASE(1) CASE(2) CASE(3) CASE(4) CASE(5) CASE(6) }
#undef CASE
        j += wide ? SPAN * LANES : LANES;
    }
}

INLINE void fill_outside(float *row, int from, int to, int first, int last, float value) {
    for (int i = from; i < first; i++) row[i] = value;
    for (int i = last; i < to; i++) row[i] = value;
}

/* Turns scores [from, to), whole vectors, into weights; those outside [first, last) become 0. */
INLINE void soften(float *scores, int from, int to, int first, int last, Partial *result) {
    vec peaks = vec_all(-1e30f), totals = vec_all(0);
    fill_outside(scores, from, to, first, last, -1e30f);
    for (int i = from; i < to; i += LANES) peaks = vec_max(peaks, vec_load(scores + i));
    result->peak = vec_peak(peaks);
    vec shift = vec_all(-result->peak);
    for (int i = from; i < to; i += LANES)
        vec_store(scores + i, vec_exp(vec_add(vec_load(scores + i), shift)));
    fill_outside(scores, from, to, first, last, 0);
    for (int i = from; i < to; i += LANES) totals = vec_add(totals, vec_load(scores + i));
    result->total = vec_sum(totals);
}

INLINE int within_segment(int slot, int segment) {
    return MAX(0, MIN(SEGMENT, slot - segment * SEGMENT));
}

static void attend(const Query *queries, int count, int segment, const half *keys,
                   const half *values, int head_size) {
    int width = head_width(head_size);
    keys += (size_t)segment * SEGMENT * width;
    values += (size_t)segment * SEGMENT * width;
    for (int rows; count > 0; count -= rows, queries += rows) {
        rows = MIN(QUERY_TILE, count);
        int first = within_segment(queries[0].first, segment);
        int last = within_segment(queries[rows - 1].last, segment);
        int from = first - first % PAGE, to = CEIL_DIV(last, PAGE) * PAGE;
        float scores[QUERY_TILE][SEGMENT], *score_rows[QUERY_TILE], *sums[QUERY_TILE];
        const float *vectors[QUERY_TILE];
        for (int r = 0; r < rows; r++) {
            vectors[r] = queries[r].vector;
            score_rows[r] = scores[r];
            sums[r] = queries[r].result->sum;
        }
        for (int slot = from; slot < to; slot += PAGE)
            weigh(rows, vectors, 0, head_size, keys + slot * width, PAGE, score_rows, slot);
        for (int r = 0; r < rows; r++)
            soften(scores[r], from, to, within_segment(queries[r].first, segment),
                   within_segment(queries[r].last, segment), queries[r].result);
        weigh(rows, (const float *const *)score_rows, first, last, values, width, sums, 0);
    }
}

static void merge(Partial *into, const Partial *next, int head_size) {
    float gap = next->peak - into->peak;
    float smaller = fabsf(gap) < 60 ? expf(-fabsf(gap)) : 0;
    float kept = gap > 0 ? smaller : 1, added = gap > 0 ? 1 : smaller;
    for (int i = 0; i < head_size; i += LANES) {
        vec scaled = vec_mul(vec_load(into->sum + i), vec_all(kept));
        vec_store(into->sum + i, vec_fma(vec_load(next->sum + i), vec_all(added), scaled));
    }
    into->total = into->total * kept + next->total * added;
    into->peak = MAX(into->peak, next->peak);
}

#define KERNEL_SET(name, supported) {name, supported, quantize, multiply, place, attend, merge}
