#include "core/multiply.h"

#include "core/amd_arithmetic.h"

// Inputs are converted into panels, from which a block of sums is built up in registers.
#define DEPTH 256
#define BLOCK_ROWS 8
#define BLOCK_COLUMNS 6

#ifdef __x86_64__
#define WITH_FMA_IF_PRESENT __attribute__((target_clones("fma", "default")))
#else
#define WITH_FMA_IF_PRESENT
#endif

typedef double Lanes __attribute__((vector_size(32), aligned(8), may_alias));

static _Alignas(64) double a_panels[TILE_ROWS * DEPTH], b_panels[TILE_COLUMNS * DEPTH];

typedef struct {
    const View *view;
    int64_t row, rows, first_k, depth;
    int part;
    Method method;
} Slab;

static View transposed(const View *view) {
    View result = *view;
    result.row_step = view->column_step;
    result.column_step = view->row_step;
    return result;
}

// Lays the slab out as panels of `width` rows, each row after row for one k after another.
// The source is always read along its contiguous direction.
static inline void pack(const Slab *slab, int width, double *panels) {
    int64_t depth = slab->depth;
    double run[DEPTH > TILE_COLUMNS ? DEPTH : TILE_COLUMNS] = {0};
    if (slab->view->row_step < slab->view->column_step) {
        for (int64_t k = 0; k < depth; k++) {
            view_load(slab->view, slab->row, slab->first_k + k, slab->part, slab->rows, run);
            for (int64_t row = 0; row < slab->rows; row += width)
                memcpy(panels + row * depth + k * width, run + row, width * sizeof(double));
        }
    } else {
        View across = transposed(slab->view);
        for (int64_t row = 0; row < slab->rows; row++) {
            view_load(&across, slab->first_k, slab->row + row, slab->part, depth, run);
            double *lane = panels + row / width * width * depth + row % width;
            for (int64_t k = 0; k < depth; k++)
                lane[k * width] = run[k];
        }
    }
    int64_t count = (slab->rows + width - 1) / width * width * depth;
    if (slab->method.tf32)
        numbers_round_to_tf32(panels, count);
    if (slab->method.arithmetic == FLUSHES_SUBNORMALS)
        flush_subnormals(slab->view->part_type, panels, count);
}

// Rows and columns past the tile's edge get sums of leftover values, which nothing reads.
WITH_FMA_IF_PRESENT
static void add_block(double *sums, const double *a, const double *b, int64_t depth, double sign) {
    Lanes upper[BLOCK_COLUMNS] = {0}, lower[BLOCK_COLUMNS] = {0};
    for (int64_t k = 0; k < depth; k++, a += BLOCK_ROWS, b += BLOCK_COLUMNS)
        for (int column = 0; column < BLOCK_COLUMNS; column++) {
            upper[column] += *(const Lanes *)a * b[column];
            lower[column] += *(const Lanes *)(a + 4) * b[column];
        }
    for (int column = 0; column < BLOCK_COLUMNS; column++) {
        *(Lanes *)(sums + column * TILE_ROWS) += sign * upper[column];
        *(Lanes *)(sums + column * TILE_ROWS + 4) += sign * lower[column];
    }
}

static void add_panels(Tile *tile, int part, int64_t depth, double sign) {
    for (int64_t column = 0; column < tile->columns; column += BLOCK_COLUMNS)
        for (int64_t row = 0; row < tile->rows; row += BLOCK_ROWS)
            add_block(&tile->sums[part][column][row], a_panels + row * depth,
                      b_panels + column * depth, depth, sign);
}

static void add_panels_as_gfx11(Tile *tile, int64_t depth) {
    for (int64_t column = 0; column < tile->columns; column++)
        for (int64_t row = 0; row < tile->rows; row++) {
            const double *a = a_panels + row / BLOCK_ROWS * BLOCK_ROWS * depth + row % BLOCK_ROWS;
            const double *b =
                b_panels + column / BLOCK_COLUMNS * BLOCK_COLUMNS * depth + column % BLOCK_COLUMNS;
            double *sum = &tile->sums[REAL_PART][column][row];
            *sum = gfx11_dot(*sum, a, BLOCK_ROWS, b, BLOCK_COLUMNS, depth);
        }
}

void multiply_tile(Tile *tile, const View *a, const View *b, int64_t k, Method method) {
    int parts = method.complex_inputs ? 2 : 1;
    for (int part = 0; part < parts; part++)
        for (int64_t column = 0; column < tile->columns; column++)
            memset(tile->sums[part][column], 0, tile->rows * sizeof(double));

    View b_across = transposed(b);
    for (int64_t first = 0; first < k; first += DEPTH) {
        int64_t depth = LESSER(DEPTH, k - first);
        for (int a_part = 0; a_part < parts; a_part++) {
            Slab a_slab = {a, tile->row, tile->rows, first, depth, a_part, method};
            pack(&a_slab, BLOCK_ROWS, a_panels);
            for (int b_part = 0; b_part < parts; b_part++) {
                Slab b_slab = {&b_across, tile->column, tile->columns, first,
                               depth,     b_part,       method};
                pack(&b_slab, BLOCK_COLUMNS, b_panels);
                if (method.arithmetic == ONES_COMPLEMENT_SUMS)
                    add_panels_as_gfx11(tile, depth);
                else // Unlike parts make the imaginary part, and i·i = -1.
                    add_panels(tile, a_part ^ b_part, depth, a_part && b_part ? -1 : 1);
            }
        }
    }
}
