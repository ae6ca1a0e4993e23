/* Runs a recorded forward pass, cutting each operation into tasks for the pool.
 *
 * However the work is cut, each token's sums run in one fixed order. So the logits are the
 * same to the last bit for any chunk size and any number of threads, as long as the tokens lie
 * in the same slots: they do, except once a windowed cache has moved its entries. */
#include <stdlib.h>

#include "half.h"

static const KernelSet *const SETS[] = { /* the fastest first */
#ifdef X86
    &AVX512_SET, &AVX2_SET,
#elif defined(ARM64)
    &NEON_SET,
#endif
    &PORTABLE_SET};

enum { TASKS_PER_THREAD = 4, ROWS_PER_TASK = 4 };

typedef struct {
    const KernelSet *set;
    const Op *op;
    const Step *step;
    const float *input;
    float *output;
    int tokens, tasks;
    int first_segment, segments, groups;
    void *scratch; /* Blocks for a product, Partials for attention */
    size_t scratch_size;
} Run;

static int reserve(Run *run, size_t size) {
    if (size > run->scratch_size) {
        free(run->scratch);
        run->scratch = malloc(size);
        run->scratch_size = size;
    }
    return run->scratch != NULL;
}

static void embed_task(void *context, int token) {
    const Run *run = context;
    unpack_row(&run->op->matrix, run->step->tokens[token],
               run->op->output + (size_t)token * run->op->output_stride);
}

/* The scratch holds the activations transformed, and then as they are for panels with bases. */
static Block *blocks_of(const Run *run, int transformed, int token) {
    size_t row = (size_t)!transformed * run->tokens + token;
    return (Block *)run->scratch + row * CEIL_DIV(run->op->matrix.columns, BLOCK);
}

static void quantize_task(void *context, int task) {
    const Run *run = context;
    const Matrix *matrix = &run->op->matrix;
    int all_have_bases = matrix->bases && (matrix->narrow_to - matrix->narrow_from) * PANEL >= matrix->rows;
    for (int t = task * ROWS_PER_TASK; t < MIN(run->tokens, (task + 1) * ROWS_PER_TASK); t++)
        for (int transform = !matrix->bases; transform <= !all_have_bases; transform++)
            run->set->quantize(run->op, run->input + (size_t)t * run->op->input_stride, transform,
                               blocks_of(run, transform, t));
}

static void multiply_task(void *context, int task) {
    const Run *run = context;
    int panels = CEIL_DIV(run->op->matrix.rows, PANEL);
    for (int p = panels * task / run->tasks; p < panels * (task + 1) / run->tasks; p++) {
        const Block *blocks = blocks_of(run, !panel_of(&run->op->matrix, p).bases, 0);
        run->set->multiply(run->op, p, blocks, run->tokens, run->output);
    }
}

static int project(Pool *pool, Run *run) {
    const Op *op = run->op;
    int logits = op->kind == OP_LOGITS;
    run->tokens = logits ? run->step->outputs : run->step->count;
    if (!run->tokens) return 1;
    run->input = op->input + (size_t)(run->step->count - run->tokens) * op->input_stride;
    run->output = logits ? run->step->logits : op->output;
    run->tasks = MIN(CEIL_DIV(op->matrix.rows, PANEL), TASKS_PER_THREAD * pool_threads(pool));
    size_t blocks = (size_t)run->tokens * CEIL_DIV(op->matrix.columns, BLOCK);
    if (!reserve(run, sizeof(Block) * blocks * (op->matrix.bases ? 2 : 1))) return 0;
    pool_run(pool, quantize_task, run, CEIL_DIV(run->tokens, ROWS_PER_TASK));
    pool_run(pool, multiply_task, run, run->tasks);
    return 1;
}

/* The queries that share a key head are numbered by token, then by query head. */
static int queries_per_head(const Run *run) {
    return run->step->count * (run->op->query_heads / run->op->key_heads);
}

/* Where a query lies in rows of `stride` floats, in the input and in the output alike. */
static size_t query_offset(const Op *op, int head, int query, int stride) {
    int shared = op->query_heads / op->key_heads;
    return (size_t)(query / shared) * stride + (size_t)(head * shared + query % shared) * op->head_size;
}

static int first_visible(const Op *op, int slot) {
    return op->window ? MAX(0, slot + 1 - op->window) : 0;
}

static int gather_queries(const Run *run, int head, int group, Query *queries) {
    const Op *op = run->op;
    int count = MIN(QUERY_GROUP, queries_per_head(run) - group * QUERY_GROUP);
    for (int i = 0; i < count; i++) {
        int query = group * QUERY_GROUP + i;
        int slot = run->step->start + query / (op->query_heads / op->key_heads);
        queries[i] = (Query){op->input + query_offset(op, head, query, op->input_stride),
                             first_visible(op, slot), slot + 1, NULL};
    }
    return count;
}

static void attend_segment(const Run *run, int head, Query *queries, int count, int segment) {
    size_t start = head_start(run->op, run->step, head);
    run->set->attend(queries, count, segment, run->step->keys + start, run->step->values + start,
                     run->op->head_size);
}

static void write_result(const Run *run, int head, int query, const Partial *result) {
    float *output = run->op->output + query_offset(run->op, head, query, run->op->output_stride);
    float inverse = 1 / result->total;
    for (int i = 0; i < run->op->head_size; i++) output[i] = result->sum[i] * inverse;
}

static void place_task(void *context, int task) {
    const Run *run = context;
    /* Neighbouring slots share cache lines of the keys, so a head's slots stay on one thread. */
    for (int head = task; head < run->op->key_heads; head += run->tasks)
        for (int token = 0; token < run->step->count; token++)
            run->set->place(run->op, run->step, token, head);
}

/* Many queries: a task takes one group of them through every segment. */
static void attend_group_task(void *context, int task) {
    const Run *run = context;
    int head = task / run->groups, group = run->groups - 1 - task % run->groups;
    Query queries[QUERY_GROUP];
    Partial merged[QUERY_GROUP], next[QUERY_GROUP];
    int count = gather_queries(run, head, group, queries), first = queries[0].first / SEGMENT;
    for (int segment = first; segment * SEGMENT < queries[count - 1].last; segment++) {
        for (int i = 0; i < count; i++) queries[i].result = segment == first ? &merged[i] : &next[i];
        attend_segment(run, head, queries, count, segment);
        for (int i = 0; i < count && segment != first; i++)
            run->set->merge(&merged[i], &next[i], run->op->head_size);
    }
    for (int i = 0; i < count; i++) write_result(run, head, group * QUERY_GROUP + i, &merged[i]);
}

static Partial *partials_of(const Run *run, int head, int query) {
    return (Partial *)run->scratch + ((size_t)head * queries_per_head(run) + query) * run->segments;
}

/* Few queries: a task takes one segment, so that every thread has keys to read. */
static void attend_segment_task(void *context, int task) {
    const Run *run = context;
    int segment = task % run->segments, group = task / run->segments % run->groups;
    int head = task / run->segments / run->groups;
    Query queries[QUERY_GROUP];
    int count = gather_queries(run, head, group, queries);
    for (int i = 0; i < count; i++)
        queries[i].result = partials_of(run, head, group * QUERY_GROUP + i) + segment;
    attend_segment(run, head, queries, count, run->first_segment + segment);
}

static void merge_task(void *context, int task) {
    const Run *run = context;
    for (int head = task; head < run->op->key_heads; head += run->tasks)
        for (int query = 0; query < queries_per_head(run); query++) {
            Partial *partials = partials_of(run, head, query);
            for (int segment = 1; segment < run->segments; segment++)
                run->set->merge(partials, partials + segment, run->op->head_size);
            write_result(run, head, query, partials);
        }
}

static int attend(Pool *pool, Run *run, int only_store) {
    const Op *op = run->op;
    const Step *step = run->step;
    run->tasks = step->count > ROWS_PER_TASK ? op->key_heads : 1;
    pool_run(pool, place_task, run, run->tasks);
    if (only_store) return 1;
    run->groups = CEIL_DIV(queries_per_head(run), QUERY_GROUP);
    int group_tasks = op->key_heads * run->groups;
    if (group_tasks >= TASKS_PER_THREAD * pool_threads(pool)) {
        pool_run(pool, attend_group_task, run, group_tasks);
        return 1;
    }
    run->first_segment = first_visible(op, step->start) / SEGMENT;
    run->segments = CEIL_DIV(step->start + step->count, SEGMENT) - run->first_segment;
    if (!reserve(run, sizeof(Partial) * step->count * op->query_heads * run->segments)) return 0;
    pool_run(pool, attend_segment_task, run, group_tasks * run->segments);
    pool_run(pool, merge_task, run, run->tasks);
    return 1;
}

/* The name of kernel set `index`; "" if this processor lacks it; NULL past the last. */
const char *ft_set_name(int index) {
    if (index >= (int)(sizeof SETS / sizeof *SETS)) return NULL;
    return SETS[index]->supported() ? SETS[index]->name : "";
}

/* Returns 0 if memory ran out. */
int ft_run(Pool *pool, int set_index, const Op *ops, int count, const Step *step) {
    Run run = {.set = SETS[set_index], .step = step};
    int done = 1;
    /* With no logits wanted, nothing matters once the last layer has stored its keys and values. */
    int is_silent = !step->outputs && ops[count - 1].kind == OP_LOGITS;
    while (is_silent && count && ops[count - 1].kind != OP_ATTEND) count--;
    for (run.op = ops; done && run.op < ops + count; run.op++) {
        if (run.op->kind == OP_EMBED) pool_run(pool, embed_task, &run, step->count);
        else if (run.op->kind != OP_ATTEND) done = project(pool, &run);
        else done = attend(pool, &run, is_silent && run.op == ops + count - 1);
    }
    free(run.scratch);
    return done;
}
