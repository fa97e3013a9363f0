/* The elementwise functions for integers. What may overflow is computed unsigned, where C lets it wrap. */

T T_add(T a, T b) { return (U)a + (U)b; }
T T_subtract(T a, T b) { return (U)a - (U)b; }
T T_multiply(T a, T b) { return (U)a * (U)b; }
T T_negative(T a) { return -(U)a; }
T T_abs(T a) { return a < 0 ? T_negative(a) : a; }
T T_sign(T a) { return (a > 0) - (a < 0); }
T T_reciprocal(T a) { return T_abs(a) == 1 ? a : 0; }

/* A CPU traps on a division by zero, and on the least integer over -1. */
T T_divisor(T b) { return b == 0 || (b < 0 && b == (T)-1) ? 1 : b; }

T T_floor_divide(T a, T b)
{
    T safe = T_divisor(b);
    return safe != b ? T_multiply(a, b) : a / safe - (a % safe != 0 && (a < 0) != (b < 0));
}

T T_remainder(T a, T b)
{
    T rest = a % T_divisor(b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

T T_pow(T a, T b)
{
    if (b < 0)
        a = T_reciprocal(a), b = 2 + (b & 1);
    U result = 1;
    for (U power = a; b; b >>= 1, power *= power)
        result *= b & 1 ? power : 1;
    return result;
}

T T_bitwise_invert(T a) { return ~a; }
T T_bitwise_and(T a, T b) { return a & b; }
T T_bitwise_or(T a, T b) { return a | b; }
T T_bitwise_xor(T a, T b) { return a ^ b; }
T T_bitwise_left_shift(T a, T b) { return (U)b < 8 * sizeof a ? (U)a << b : 0; }
T T_bitwise_right_shift(T a, T b) { return (U)b < 8 * sizeof a ? a >> b : a < 0 ? -1 : 0; }

T T_ceil(T a) { return a; }
T T_floor(T a) { return a; }
T T_round(T a) { return a; }
T T_trunc(T a) { return a; }
uchar T_isfinite(T a) { return 1; }
uchar T_isinf(T a) { return 0; }
uchar T_isnan(T a) { return 0; }
