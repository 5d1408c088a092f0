// The matrix product, a tile at a time. Unless the method says otherwise, it is summed in double.
#pragma once

#include "core/matrix.h"

#define TILE_ROWS 192
#define TILE_COLUMNS 240

typedef struct {
    int64_t row, column, rows, columns;      // Where in the output the tile lies.
    double sums[2][TILE_COLUMNS][TILE_ROWS]; // By part, column and row.
} Tile;

typedef struct {
    bool complex_inputs, tf32;
    Arithmetic arithmetic;
} Method;

// Sets the tile to its share of a·b. With k = 0 that is zero, and neither is read.
void multiply_tile(Tile *tile, const View *a, const View *b, int64_t k, Method method);
