/* c = a * b for square matrices of side n, in three memory patterns. n is a multiple of 64. */

#ifndef TILE
#define TILE 16
#endif
#ifndef ROWS
#define ROWS 4
#endif

kernel void naive(global const float *a, global const float *b, global float *c, int n)
{
    int x = get_global_id(0), y = get_global_id(1);
    float sum = 0;
    for (int k = 0; k < n; k++)
        sum += a[y * n + k] * b[k * n + x];
    c[y * n + x] = sum;
}

/* Each work item keeps ROWS rows of four columns in registers, and leaves the rest to the cache. */
kernel void cached(global const float *a, global const float *b, global float *c, int n)
{
    int x = 4 * get_global_id(0), y = ROWS * get_global_id(1);
    float4 sums[ROWS] = {0};
    for (int k = 0; k < n; k++) {
        float4 right = vload4(0, b + k * n + x);
        for (int row = 0; row < ROWS; row++)
            sums[row] += a[(y + row) * n + k] * right;
    }
    for (int row = 0; row < ROWS; row++)
        vstore4(sums[row], 0, c + (y + row) * n + x);
}

/* Each group stages a tile of both matrices in local memory. */
kernel void tiled(global const float *a, global const float *b, global float *c, int n)
{
    local float left[TILE][TILE], right[TILE][TILE];
    int column = get_local_id(0), first = ROWS * get_local_id(1);
    int x = get_global_id(0), y = ROWS * get_global_id(1);
    float sums[ROWS] = {0};
    for (int start = 0; start < n; start += TILE) {
        for (int row = 0; row < ROWS; row++) {
            left[first + row][column] = a[(y + row) * n + start + column];
            right[first + row][column] = b[(start + first + row) * n + x];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < TILE; k++)
            for (int row = 0; row < ROWS; row++)
                sums[row] += left[first + row][k] * right[k][column];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    for (int row = 0; row < ROWS; row++)
        c[(y + row) * n + x] = sums[row];
}

#ifdef __IMAGE_SUPPORT__
/* The right matrix comes through the texture cache. */
kernel void textured(global const float *a, read_only image2d_t b, global float *c, int n)
{
    int x = get_global_id(0), y = ROWS * get_global_id(1);
    float sums[ROWS] = {0};
    for (int k = 0; k < n; k++) {
        float right = read_imagef(b, (int2)(x, k)).x;
        for (int row = 0; row < ROWS; row++)
            sums[row] += a[(y + row) * n + k] * right;
    }
    for (int row = 0; row < ROWS; row++)
        c[(y + row) * n + x] = sums[row];
}
#endif
