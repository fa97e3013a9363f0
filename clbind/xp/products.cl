/* Products of stacks of matrices. A work group of SIDE x SIDE items makes a square of the result, from
   strips of DEPTH that it stages in local memory. Each item sums EACH_WAY x EACH_WAY elements. */

#define SQUARE (SIDE * EACH_WAY)
#define ADVANCE(axis) a_first += place * a_strides.axis, b_first += place * b_strides.axis

/* Stages the strip at `k` of a matrix whose other axis has `left` elements from here. Neighbouring items
   read along whichever axis is denser. */
#define STAGE(strip, matrix, first, steps, left)                                                      \
    EACH(i, SQUARE * DEPTH / (SIDE * SIDE)) {                                                         \
        uint cell = i * SIDE * SIDE + lane;                                                           \
        bool along_k = abs(steps.y) < abs(steps.x);                                                   \
        uint outer = along_k ? cell / DEPTH : cell % SQUARE, inner = along_k ? cell % DEPTH : cell / SQUARE; \
        strip[inner][outer] = outer < (left) && k + inner < depth                                     \
                                  ? matrix[first + outer * steps.x + (k + inner) * steps.y]           \
                                  : (value_t)0;                                                       \
    }

/* The steps are along the result's axis, and then along the summed one. */
kernel __attribute__((reqd_work_group_size(SIDE * SIDE, 1, 1))) void multiply(
    global const value_t *a, long a_first, long2 a_steps, long8 a_strides,
    global const value_t *b, long b_first, long2 b_steps, long8 b_strides,
    ulong8 lengths, long rows, long columns, long depth, global value_t *result)
{
    local value_t a_strip[DEPTH][SQUARE + 1], b_strip[DEPTH][SQUARE + 1];
    uint lane = get_local_id(0), x = lane % SIDE, y = lane / SIDE;
    long across = (columns + SQUARE - 1) / SQUARE, down = (rows + SQUARE - 1) / SQUARE;
    long group = get_group_id(0), matrix = group / across / down;
    long column = group % across * SQUARE, row = group / across % down * SQUARE;
    UNRAVEL(matrix, ADVANCE);
    a_first += row * a_steps.x;
    b_first += column * b_steps.x;

    value_t sums[EACH_WAY][EACH_WAY];
    EACH(i, EACH_WAY) EACH(j, EACH_WAY) sums[i][j] = 0;
    for (long k = 0; k < depth; k += DEPTH) {
        STAGE(a_strip, a, a_first, a_steps, rows - row)
        STAGE(b_strip, b, b_first, b_steps, columns - column)
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint inner = 0; inner < DEPTH; inner++)
            EACH(i, EACH_WAY) EACH(j, EACH_WAY) {
                value_t left = a_strip[inner][i * SIDE + y], right = b_strip[inner][j * SIDE + x];
                sums[i][j] = ADD_PRODUCT(sums[i][j], left, right);
            }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    EACH(i, EACH_WAY) EACH(j, EACH_WAY) {
        long down_to = row + i * SIDE + y, across_to = column + j * SIDE + x;
        if (down_to < rows && across_to < columns)
            result[(matrix * rows + down_to) * columns + across_to] = sums[i][j];
    }
}
