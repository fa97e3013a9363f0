/* The elementwise functions for floats and doubles. One that is not here is OpenCL's of the same name. */

T T_add(T a, T b) { return a + b; }
T T_subtract(T a, T b) { return a - b; }
T T_multiply(T a, T b) { return a * b; }
T T_divide(T a, T b) { return a / b; }
T T_negative(T a) { return -a; }
T T_reciprocal(T a) { return 1 / a; }
T T_abs(T a) { return fabs(a); }
T T_sign(T a) { return a > 0 ? 1 : a < 0 ? -1 : a == 0 ? 0 : a; }
T T_round(T a) { return rint(a); }

T T_remainder(T a, T b)
{
    T rest = fmod(a, b);
    return rest == 0 ? copysign((T)0, b) : (rest < 0) != (b < 0) ? rest + b : rest;
}

/* It agrees with the remainder, which floor(a / b) does not where the division rounds up. */
T T_floor_divide(T a, T b)
{
    T rest = fmod(a, b), whole = (a - rest) / b - (rest != 0 && (rest < 0) != (b < 0));
    T below = floor(whole);
    return b == 0 ? a / b : whole == 0 ? copysign((T)0, a / b) : below + (whole - below > 0.5f);
}

T T_logaddexp(T a, T b) { return a == b ? a + M_LN2 : T_maximum(a, b) + log1p(exp(-fabs(a - b))); }

uchar T_signbit(T a) { return signbit(a) != 0; }
