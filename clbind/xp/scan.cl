/* The two passes of a scan. Each row is cut into chunks, and LANES work items share a chunk.

   TOTAL writes each chunk's total. SCAN writes every result, from `carries`, the inclusive scan of those
   totals. Elements are always combined in their order, and never with the identity, since 0 + -0 is not -0.

   With SELECT the source is a mask, and the results say where each true element's PICKED goes. A chunk writes
   no more than it counted, since another thread may change the mask between the passes. If the only chunk has
   room for all, it needs no TOTAL, and leaves its count in `carries`. */

#define NUMBERS                                                                                       \
    long first, long result_first, long step, long result_step, ulong8 lengths, long8 source_strides, \
        long8 result_strides, ulong rows, ulong length, ulong span, ulong chunks
#define TOTAL xp_total(global const source_t *source, global value_t *totals, NUMBERS)
#define SCAN                                                                            \
    xp_scan(global const source_t *restrict source, global const result_t *restrict values, \
            global result_t *restrict result, global value_t *carries, int exclusive, NUMBERS)

#define ADVANCE(axis) first += place * source_strides.axis, result_first += place * result_strides.axis
#define SOURCE(at) LOAD(source[first + (long)(at) * step])
#define STORE(at, value) result[result_first + (long)(at) * result_step] = UNLOAD(value)
#if PLACES
#define PICKED(at) (result_first + (at))
#else
#define PICKED(at) values[result_first + (long)(at) * result_step]
#endif

#if LANES == 1

#define FIND_CHUNK                                                                                   \
    ulong item = get_group_id(0) * (ulong)get_local_size(0) + get_local_id(0), chunk = item / rows;  \
    if (chunk >= chunks)                                                                             \
        return;                                                                                      \
    ulong row = item - chunk * rows, own = row * chunks + chunk;                                     \
    ulong at = chunk * span, stop = min(at + span, length);                                          \
    UNRAVEL(row, ADVANCE);

kernel void TOTAL
{
    FIND_CHUNK
    value_t sum = SOURCE(at);
#pragma unroll 4
    for (at++; at < stop; at++)
        sum = xp_combine(sum, SOURCE(at));
    totals[own] = sum;
}

kernel void SCAN
{
    FIND_CHUNK
    value_t carry = chunk ? carries[own - 1] : xp_identity();
#if SELECT /* A false element is written too, and then overwritten, which spares a CPU the branch. */
    value_t end = chunks > 1 ? carries[own] : length;
    for (; carry < end && at < stop; carry += SOURCE(at), at++)
        result[carry] = PICKED(at);
    if (chunks == 1)
        *carries = carry;
#else /* The chunk is summed apart from the carry, which would swallow small floats one by one. */
    value_t sum = SOURCE(at), whole = chunk ? xp_combine(carry, sum) : sum;
    STORE(at, exclusive ? carry : whole);
#pragma unroll 4
    for (at++; at < stop; at++) {
        value_t before = whole;
        sum = xp_combine(sum, SOURCE(at));
        whole = chunk ? xp_combine(carry, sum) : sum;
        STORE(at, exclusive ? before : whole);
    }
#endif
}

#else

/* Neighbouring lanes read and write neighbouring elements, while each lane scans ITEMS neighbours. */
#define READ_CHUNK(which)                                                                            \
    local value_t tile[LANES * ITEMS], sums[2 * LANES];                                              \
    uint lane = get_local_id(0);                                                                     \
    ulong own = which, row = rows == 1 ? 0 : own / chunks, chunk = own - row * chunks;               \
    int left = (int)min(length - chunk * span, span) - (int)lane;                                    \
    UNRAVEL(row, ADVANCE);                                                                           \
    first += (long)(chunk * span + lane) * step;                                                     \
    result_first += (long)(chunk * span + lane) * result_step;                                       \
    value_t held[ITEMS];                                                                             \
    EACH(i, ITEMS) held[i] = IS_THERE(i) ? SOURCE(i * LANES) : xp_identity();
#define IS_THERE(i) ((int)(i * LANES) < left)
#define SCAN_CHUNK                                                     \
    EACH(i, ITEMS) tile[i * LANES + lane] = held[i];                   \
    barrier(CLK_LOCAL_MEM_FENCE);                                      \
    EACH(i, ITEMS) held[i] = tile[lane * ITEMS + i];                   \
    EACH(i, ITEMS - 1) held[i + 1] = xp_combine(held[i], held[i + 1]); \
    SCAN_LANES(value_t, xp_combine, held[ITEMS - 1], sums, scanned)

kernel IN_TILES void TOTAL
{
    READ_CHUNK(get_num_groups(0) - 1 - get_group_id(0)) /* so the next pass starts in the cache */
    SCAN_CHUNK
    if (!lane)
        totals[own] = scanned[LANES - 1];
}

kernel IN_TILES void SCAN
{
    READ_CHUNK(get_group_id(0))
    value_t before = chunk ? carries[own - 1] : xp_identity();
#if SELECT
    value_t end = chunks > 1 ? carries[own] : length, wanted = 0;
    result_t picked[ITEMS];
    EACH(i, ITEMS) if (IS_THERE(i)) picked[i] = PICKED(i * LANES);
    EACH(i, ITEMS) wanted |= held[i] << i;
#endif
    SCAN_CHUNK
    if (lane)
        before = chunk ? xp_combine(before, scanned[lane - 1]) : scanned[lane - 1];
    if (lane || chunk)
        EACH(i, ITEMS) held[i] = xp_combine(before, held[i]);
    EACH(i, ITEMS) tile[lane * ITEMS + i] = !exclusive ? held[i] : i ? held[i - (i > 0)] : before;
    barrier(CLK_LOCAL_MEM_FENCE);
#if SELECT
    EACH(i, ITEMS) {
        value_t to = tile[i * LANES + lane];
        if (wanted >> i & 1 && to < end)
            result[to] = picked[i];
    }
    if (chunks == 1 && !lane)
        *carries = scanned[LANES - 1];
#else
    EACH(i, ITEMS) if (IS_THERE(i)) STORE(i * LANES, tile[i * LANES + lane]);
#endif
}

#endif
