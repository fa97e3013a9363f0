/* Random numbers from Philox 4x32-10 (Salmon, Moraes, Dror and Shaw, 2011). Each counter gives WORDS of them.

   Drivers differ in the last bits of their division, roots, logarithms and sines. So normal numbers are made
   with sums, products and `fma` alone, which every driver must round in the same way. */

#pragma OPENCL FP_CONTRACT OFF

uint4 philox(ulong counter, uint attempt, ulong key, uint salt)
{
    uint a = counter, b = counter >> 32, c = attempt, d = salt;
    EACH(round, 10) {
        ulong left = (ulong)a * 0xD2511F53u, right = (ulong)c * 0xCD9E8D57u;
        a = (uint)(right >> 32) ^ b ^ ((uint)key + round * 0x9E3779B9u);
        c = (uint)(left >> 32) ^ d ^ ((uint)(key >> 32) + round * 0xBB67AE85u);
        b = right;
        d = left;
    }
    return (uint4)(a, b, c, d);
}

#if WIDTH == 32
#define WORDS 4
typedef uint word_t;
#define SPLIT(bits) {bits.x, bits.y, bits.z, bits.w}
#else
#define WORDS 2
typedef ulong word_t;
#define SPLIT(bits) {upsample(bits.y, bits.x), upsample(bits.w, bits.z)}
#endif

#if NORMAL

#define FRACTION (DIGITS - 1)
#define BITS_OF(x) JOIN(as_, WORD)(x)
#define REAL_OF(x) JOIN(as_, result_t)(x)

/* The series of -2 atanh(s) / s, and of twice the sine over the angle and twice the cosine. */
constant result_t atanh_terms[] = {ATANH}, sine_terms[] = {SINE}, cosine_terms[] = {COSINE};
#define SERIES(name, terms, x) \
    result_t name = terms[0];  \
    EACH(i, sizeof(terms) / sizeof(result_t) - 1) name = fma(name, x, terms[i + 1]);

/* Half the root of -2 log(u), for u from 0 to 1. */
result_t half_radius(result_t u)
{
    word_t above = BITS_OF(u) + (BITS_OF((result_t)1) - BITS_OF((result_t)0.70710677f));
    int exponent = (int)(above >> FRACTION) - (int)(BITS_OF((result_t)1) >> FRACTION);
    result_t m = REAL_OF(BITS_OF(u) - ((word_t)exponent << FRACTION)); /* from 0.71 to 1.41 */
    result_t inverse = fma(m, (result_t)-0.239f, (result_t)0.746f);
    EACH(i, WIDTH / 16) inverse = fma(fma(-1 - m, inverse, (result_t)1), inverse, inverse);
    result_t s = (m - 1) * inverse;
    SERIES(series, atanh_terms, s * s)
    result_t x = fma((result_t)exponent, -LOG_2, s * series); /* -log(u) */
    result_t root = REAL_OF(ROOT_GUESS - (BITS_OF(x) << 1 >> 2)); /* comes to 1 / sqrt(2 x) */
    EACH(i, WIDTH / 32 + 2) root *= fma(-x * root, root, (result_t)1.5f);
    return x * root;
}

/* Box and Muller's transform. Two bits choose a quarter of the circle, and the rest an angle in it,
   which is measured in quarter turns. */
void make_normal(word_t first, word_t second, result_t *pair)
{
    result_t least = WIDTH == 32 ? 0x1p-33f : 0x1p-65f;
    result_t radius = half_radius(fma((result_t)first, 2 * least, least));
    result_t angle = REAL_OF(second >> (WIDTH - FRACTION) | BITS_OF((result_t)1)) - 1.5f;
    SERIES(sine, sine_terms, angle * angle)
    SERIES(cosine, cosine_terms, angle * angle)
    sine *= angle;
    radius = REAL_OF(BITS_OF(radius) ^ second << (WIDTH - 1));
    pair[0] = radius * (second & 2 ? sine : cosine);
    pair[1] = radius * (second & 2 ? cosine : sine);
}

#endif

/* An integer lies from `low` to `low + reach`. */
#if REACHES
#define LIMITS , ulong low, global const ulong *reaches
#define REACH(at) reaches[min(at, count - 1)]
#elif !defined DIGITS
#define LIMITS , ulong low, ulong reach
#define REACH(at) reach
#else
#define LIMITS
#endif

kernel void draw(global result_t *result, ulong count, ulong key, uint salt, ulong position LIMITS)
{
    ulong block = get_group_id(0) * (ulong)get_local_size(0) + get_local_id(0), first = block * WORDS;
    uint4 bits = philox(position + block, 0, key, salt);
    word_t words[WORDS] = SPLIT(bits);
    result_t made[WORDS];
#if NORMAL
    EACH(i, WORDS / 2) make_normal(words[2 * i], words[2 * i + 1], made + 2 * i);
#elif defined DIGITS
    EACH(i, WORDS) made[i] = (result_t)(words[i] >> (WIDTH - DIGITS)) * UNIT;
#else
    EACH(i, WORDS) {
        /* The high half of word * choices is uniform once the lowest low halves are redrawn. */
        ulong word = words[i], choices = REACH(first + i) + 1;
        for (uint attempt = 1; word * choices < choices && word * choices < -choices % choices; attempt++) {
            bits = philox(position + block, attempt, key, salt);
            word_t again[WORDS] = SPLIT(bits);
            word = again[i];
        }
        made[i] = low + (choices ? mul_hi(word, choices) : word);
    }
#endif
    if (get_group_id(0) + 1 < get_num_groups(0)) /* A CPU's vector lanes then agree on the branch. */
        ((global JOIN(result_t, WORDS) *)result)[block] = JOIN(vload, WORDS)(0, made);
    else
        EACH(i, WORDS) if (first + i < count) result[first + i] = made[i];
}
