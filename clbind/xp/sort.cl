/* A stable radix sort of contiguous rows, and a search in a sorted one. Elements are moved as their bits.

   A pass orders the rows by one byte of the key: `count` tallies each chunk's bytes, the scan sums the
   tallies, and `spread` moves the elements. With ORDER, each element's first place travels with it. */

#define SIGN ((bits_t)1 << (8 * sizeof(bits_t) - 1))

/* A number that orders as the element does. Both zeros are equal, and so are all NaNs, which come last. */
bits_t key_of(bits_t bits, bits_t flip)
{
#ifdef INFINITE
    bits_t size = bits & (SIGN - 1);
    bits_t negative = -(bits >= SIGN);
    bits = (SIGN + (size ^ negative) - negative) | -(bits_t)(size > INFINITE);
#endif
    return bits ^ flip;
}

#define BYTE_OF(bits) (uint)(key_of(bits, flip) >> shift & 255)
#define TALLY(byte) tallies[(row * 256 + (byte)) * chunks + chunk]
#define PARAMETERS                                                                                      \
    global const bits_t *source, ulong first, ulong length, ulong span, ulong chunks, bits_t flip,      \
        uint shift, global tally_t *tallies
#define TARGETS \
    global bits_t *restrict target, global const long *restrict old_order, global long *restrict order, uint stop
#define FIND_CHUNK                                                                  \
    ulong row = get_group_id(0) / chunks, chunk = get_group_id(0) - row * chunks;   \
    ulong start = chunk * span, base = row * length;                                \
    uint lane = get_local_id(0), size = min(length - start, span);                  \
    source += first + base + start;
#if ORDER
#define MOVE(bits, from, to) \
    (target + base)[to] = bits, (order + base)[to] = shift ? old_order[base + (from)] : (from)
#else
#define MOVE(bits, from, to) (target + base)[to] = bits
#endif

#if SEARCH

/* For each value, how many of `sorted` come before it. Of those that equal it, the first `ties` do. */
kernel void search(global const bits_t *sorted, long first, long step, ulong length, ulong ties,
                   global const bits_t *values, long values_first, long values_step, ulong count, bits_t flip,
                   global tally_t *places)
{
    bits_t keys[SWEEP]; /* These searches advance together and never branch, so their reads overlap. */
    ulong lows[SWEEP];
    EACH(i, SWEEP) {
        keys[i] = key_of(values[values_first + (long)min(SWEPT(i), count - 1) * values_step], flip);
        lows[i] = 0;
    }
    for (ulong left = length; left; left /= 2)
        EACH(i, SWEEP) {
            ulong middle = lows[i] + (left - 1) / 2;
            bits_t other = key_of(sorted[first + (long)middle * step], flip);
            lows[i] += (left + 1) / 2 * ((other < keys[i]) | ((other == keys[i]) & (middle < ties)));
        }
    EACH(i, SWEEP) if (SWEPT(i) < count) places[SWEPT(i)] = lows[i];
}

#elif SHORT_ROWS

/* In a short row, an element's place is found by counting those that come before it. */
kernel void spread(PARAMETERS, TARGETS)
{
    source += first;
    EACH_ELEMENT(at, span) {
        uint from = at % length, to = 0;
        ulong base = at - from;
        bits_t key = key_of(source[at], flip);
        for (uint other = 0; other < (uint)length; other++) {
            bits_t rival = key_of(source[base + other], flip);
            to += (rival < key) | ((rival == key) & (other < from));
        }
        MOVE(source[at], from, to);
    }
}

#elif LANES == 1

kernel void count(PARAMETERS)
{
    FIND_CHUNK
    uint seen[256] = {0};
    for (uint at = 0; at < size; at++)
        seen[BYTE_OF(source[at])]++;
    for (uint byte = 0; byte < 256; byte++)
        TALLY(byte) = seen[byte];
}

kernel void spread(PARAMETERS, TARGETS)
{
    FIND_CHUNK
    tally_t next[256];
    for (uint byte = 0; byte < 256; byte++)
        next[byte] = TALLY(byte);
    for (uint at = 0; at < size; at++) {
        bits_t bits = source[at];
        tally_t to = next[BYTE_OF(bits)]++;
        MOVE(bits, start + at, to);
    }
}

#else

kernel IN_TILES void count(PARAMETERS)
{
    FIND_CHUNK
    local uint seen[256];
    bits_t held[ITEMS];
    EACH(i, ITEMS) held[i] = i * LANES + lane < size ? (source + lane)[i * LANES] : 0;
    for (uint byte = lane; byte < 256; byte += LANES)
        seen[byte] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    EACH(i, ITEMS) if (i * LANES + lane < size) atomic_inc(seen + BYTE_OF(held[i]));
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint byte = lane; byte < 256; byte += LANES)
        TALLY(byte) = seen[byte];
}

#define ADD(a, b) ((a) + (b))

/* Sorts a chunk in local memory by the bits from `shift` to `stop`, four at a time, so that elements with
   one byte leave together. A row of one chunk needs no tallies, and is sorted by all bits at once. */
kernel IN_TILES void spread(PARAMETERS, TARGETS)
{
    FIND_CHUNK
    local bits_t tile[LANES * ITEMS];
    /* A word counts a lane's digit d in its low half, and d + 8 in its high half. The ninth word for each
       lane stays empty: with an odd number, lanes that add up neighbouring words use different banks. */
    local union { uint words[9 * LANES]; ushort halves[18 * LANES]; } seen;
    local uint sums[2 * LANES];
    local tally_t next[256];
    bits_t held[ITEMS];
#if ORDER
    local ushort origins[LANES * ITEMS];
    EACH(i, ITEMS) origins[i * LANES + lane] = i * LANES + lane;
#endif
    EACH(i, ITEMS) held[i] = i * LANES + lane < size ? (source + lane)[i * LANES] : 0;
    for (uint byte = lane; byte < 256; byte += LANES)
        next[byte] = chunks > 1 ? TALLY(byte) : 0;
    EACH(i, ITEMS) tile[i * LANES + lane] = held[i];
    barrier(CLK_LOCAL_MEM_FENCE);

    for (uint bit = shift; bit < stop; bit += 4) {
        uint counters[ITEMS], ranks[ITEMS], words[9], total = 0;
        EACH(i, ITEMS) held[i] = tile[lane * ITEMS + i];
        EACH(i, 9) seen.words[i * LANES + lane] = 0;
        EACH(i, ITEMS) { /* What lies past the end has the last digit, so it stays there. */
            uint digit = lane * ITEMS + i < size ? key_of(held[i], flip) >> bit & 15 : 15;
            counters[i] = 2 * (digit % 8 * LANES + lane) + (digit / 8 ^ LOW_HALF);
            ranks[i] = seen.halves[counters[i]]++;
#if ORDER
            ranks[i] |= (uint)origins[lane * ITEMS + i] << 16;
#endif
        }
        barrier(CLK_LOCAL_MEM_FENCE);

        EACH(i, 9) words[i] = total, total += seen.words[lane * 9 + i];
        SCAN_LANES(uint, ADD, total, sums, scanned)
        uint before = scanned[lane] - total + (scanned[LANES - 1] << 16);
        EACH(i, 9) seen.words[lane * 9 + i] = before + words[i];
        barrier(CLK_LOCAL_MEM_FENCE);

        EACH(i, ITEMS) ranks[i] += seen.halves[counters[i]];
        EACH(i, ITEMS) {
            tile[(ushort)ranks[i]] = held[i];
#if ORDER
            origins[(ushort)ranks[i]] = ranks[i] >> 16;
#endif
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    EACH(i, ITEMS) { /* The first with each byte tells the others where they start. */
        uint at = i * LANES + lane, before = BYTE_OF(tile[at - (at > 0)]);
        held[i] = tile[at];
        if ((chunks > 1) & (at < size) & (BYTE_OF(held[i]) != before))
            next[BYTE_OF(held[i])] -= at;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    EACH(i, ITEMS) {
        uint at = i * LANES + lane;
        tally_t to = next[BYTE_OF(held[i])] + at;
        if (at < size)
            MOVE(held[i], start + origins[at], to);
    }
}

#endif
