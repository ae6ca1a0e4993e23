/* Quantizes weights into the layout that kernels.h describes, and reads one row back. */
#include "half.h"

/* Levels crowd where weights do, near zero. They are the Lloyd-Max levels for normal numbers
 * in blocks of 32, scaled so that each block's largest lies near the first level. */
const int8_t INT4_LEVELS[16] = {-127, -100, -80, -62, -48, -34, -21, -9,
                                2,    13,   25,  36,  49,  64,  83,  109};

const int8_t EVEN_LEVELS[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

/* Where the largest weight may land. Each is tried, and the least squared error wins. */
static const float INT4_TARGETS[] = {-127, -116, -121, -133, -140, 108, 114, 121};

typedef struct {
    const float *weights;
    int rows, columns, bits;
    uint8_t *quants;
    half *scales, *bases;
    uint8_t code_near[512]; /* by a value plus 256, rounded down */
    float level_near[512];
} Packing;

/* One block of a panel, as [column][row], so that the compiler vectorizes across rows. */
typedef struct {
    float weights[BLOCK][PANEL];
    float peaks[PANEL]; /* the weight of the largest size, with its sign */
    uint8_t codes[BLOCK][PANEL];
} Tile;

#define EACH_ROW for (int r = 0; r < PANEL; r++)

/* Transforms `rows` interleaved blocks. Not normalized: done twice, it multiplies by BLOCK. */
INLINE void hadamard(float *blocks, const int rows) {
    UNROLL for (int distance = rows; distance < BLOCK * rows; distance *= 2)
        for (int start = 0; start < BLOCK * rows; start += 2 * distance)
            for (int i = start; i < start + distance; i++) {
                float first = blocks[i], second = blocks[i + distance];
                blocks[i] = first + second;
                blocks[i + distance] = first - second;
            }
}

static void load_tile(const Packing *packing, int panel, int block, Tile *tile) {
    int rows = MIN(PANEL, packing->rows - panel * PANEL);
    int columns = MIN(BLOCK, packing->columns - block * BLOCK);
    const float *corner = packing->weights + (size_t)panel * PANEL * packing->columns + block * BLOCK;
    memset(tile, 0, sizeof *tile);
    for (int r = 0; r < rows; r++)
        for (int i = 0; i < columns; i++) tile->weights[i][r] = corner[(size_t)r * packing->columns + i];
    if (packing->bases) return;
    hadamard((float *)tile->weights, PANEL);
    for (int i = 0; i < BLOCK; i++) EACH_ROW {
        float weight = tile->weights[i][r], peak = tile->peaks[r];
        tile->peaks[r] = fabsf(weight) > fabsf(peak) ? weight : peak;
    }
}

static void code_int8(Tile *tile, half *scales) {
    float inverses[PANEL];
    EACH_ROW {
        scales[r] = float_to_half(fabsf(tile->peaks[r]) / 127);
        inverses[r] = scales[r] ? 1 / half_to_float(scales[r]) : 0;
    }
    for (int i = 0; i < BLOCK; i++) EACH_ROW {
        int32_t value = nearest(tile->weights[i][r] * inverses[r]);
        tile->codes[i][r] = (uint8_t)(128 + MAX(-127, MIN(127, value)));
    }
}

INLINE int32_t place_of(float value) { return nearest(value + 255.5f) & 511; }

static void code_int4(const Packing *packing, Tile *tile, half *scales) {
    float best_fit[PANEL] = {0}, best_scale[PANEL] = {0}, best_inverse[PANEL] = {0};
    for (size_t t = 0; t < sizeof INT4_TARGETS / sizeof *INT4_TARGETS; t++) {
        float inverses[PANEL], agreement[PANEL] = {0}, energy[PANEL] = {0};
        EACH_ROW inverses[r] = fabsf(tile->peaks[r]) < 1e-20f ? 0 : INT4_TARGETS[t] / tile->peaks[r];
        for (int i = 0; i < BLOCK; i++) {
            int32_t places[PANEL];
            EACH_ROW places[r] = place_of(tile->weights[i][r] * inverses[r]);
            EACH_ROW {
                float level = packing->level_near[places[r]];
                agreement[r] += tile->weights[i][r] * level;
                energy[r] += level * level;
            }
        }
        /* For given codes, least squares gives the scale, and how much of the block it explains. */
        EACH_ROW {
            float scale = agreement[r] / energy[r], fit = scale * agreement[r];
            if (fit > best_fit[r]) best_fit[r] = fit, best_scale[r] = scale, best_inverse[r] = inverses[r];
        }
    }
    EACH_ROW scales[r] = float_to_half(best_scale[r]);
    for (int i = 0; i < BLOCK; i++)
        EACH_ROW tile->codes[i][r] = packing->code_near[place_of(tile->weights[i][r] * best_inverse[r])];
}

/* Finds again the even steps that the weights were rounded to: at most 15 lie between their ends. */
static void code_even(Tile *tile, half *scales, half *bases) {
    float base[PANEL], span[PANEL], least_error[PANEL], best_step[PANEL] = {0};
    EACH_ROW base[r] = span[r] = tile->weights[0][r], least_error[r] = INFINITY;
    for (int i = 0; i < BLOCK; i++)
        EACH_ROW base[r] = MIN(base[r], tile->weights[i][r]), span[r] = MAX(span[r], tile->weights[i][r]);
    EACH_ROW span[r] = MAX(span[r] - base[r], 1e-20f);
    for (int steps = 15, inexact = 1; steps && inexact; steps--) {
        float inverses[PANEL], errors[PANEL] = {0};
        EACH_ROW inverses[r] = (float)steps / span[r];
        for (int i = 0; i < BLOCK; i++) EACH_ROW {
            float level = (tile->weights[i][r] - base[r]) * inverses[r], miss = level - (float)nearest(level);
            errors[r] += miss * miss;
        }
        inexact = 0;
        EACH_ROW {
            float error = errors[r] / (float)(steps * steps);
            if (error < least_error[r]) least_error[r] = error, best_step[r] = span[r] / (float)steps;
            inexact |= least_error[r] > 1e-9f;
        }
    }
    EACH_ROW scales[r] = float_to_half(best_step[r]), bases[r] = float_to_half(base[r]);
    for (int i = 0; i < BLOCK; i++)
        EACH_ROW tile->codes[i][r] = (uint8_t)nearest((tile->weights[i][r] - base[r]) / best_step[r]);
}

static void pack_panel(void *context, int panel) {
    const Packing *packing = context;
    int blocks = CEIL_DIV(packing->columns, BLOCK), bits = packing->bits;
    for (int block = 0; block < blocks; block++) {
        size_t at = (size_t)panel * blocks + block;
        Tile tile;
        load_tile(packing, panel, block, &tile);
        if (bits == 8) code_int8(&tile, packing->scales + at * PANEL);
        else if (packing->bases) code_even(&tile, packing->scales + at * PANEL, packing->bases + at * PANEL);
        else code_int4(packing, &tile, packing->scales + at * PANEL);
        for (int i = 0; i < BLOCK / 2 && bits == 4; i++)
            EACH_ROW tile.codes[i][r] |= (uint8_t)(tile.codes[i + BLOCK / 2][r] << 4);
        uint8_t *bytes = packing->quants + at * BLOCK_BYTES(bits);
        for (int group = 0; group < bits; group++, bytes += GROUP_BYTES)
            EACH_ROW for (int i = 0; i < 4; i++) bytes[r * 4 + i] = tile.codes[group * 4 + i][r];
    }
}

/* With `bases`, the weights have 4 bits already and are kept as they are. */
void ft_pack(Pool *pool, const float *weights, int rows, int columns, int bits, uint8_t *quants,
             half *scales, half *bases) {
    Packing packing = {weights, rows, columns, bits, quants, scales, bases, {0}, {0}};
    for (int place = 0, code = 0; place < 512; place++) {
        while (code < 15 && 2 * (place - 256) + 1 > INT4_LEVELS[code] + INT4_LEVELS[code + 1]) code++;
        packing.code_near[place] = (uint8_t)code;
        packing.level_near[place] = INT4_LEVELS[code];
    }
    pool_run(pool, pack_panel, &packing, CEIL_DIV(rows, PANEL));
}

void unpack_row(const Matrix *matrix, int row, float *output) {
    int blocks = CEIL_DIV(matrix->columns, BLOCK), lane = row % PANEL;
    Panel panel = panel_of(matrix, row / PANEL);
    int bits = panel.levels ? 4 : 8;
    for (int block = 0; block < blocks; block++) {
        const uint8_t *bytes = panel.quants + block * BLOCK_BYTES(bits) + lane * 4;
        float scale = half_to_float(panel.scales[block * PANEL + lane]) / (panel.bases ? 1 : BLOCK);
        float base = panel.bases ? half_to_float(panel.bases[block * PANEL + lane]) : 0;
        for (int i = 0; i < BLOCK; i++) {
            uint8_t byte = bytes[i / 4 % bits * GROUP_BYTES + i % 4];
            int value = bits == 8 ? byte - 128 : panel.levels[i < BLOCK / 2 ? byte & 15 : byte >> 4];
            output[block * BLOCK + i] = scale * (float)value + base;
        }
        if (!panel.bases) hadamard(output + block * BLOCK, 1);
    }
    for (int i = matrix->columns; i < blocks * BLOCK; i++) output[i] = 0;
}
