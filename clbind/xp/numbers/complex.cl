/* The elementwise functions for complex numbers, with the special values of C99's annex G. */

T T_positive(T a) { return a; }
T T_negative(T a) { return -a; }
T T_conj(T a) { return (T)(a.x, -a.y); }
R T_real(T a) { return a.x; }
R T_imag(T a) { return a.y; }
R T_abs(T a) { return hypot(a.x, a.y); }
T T_round(T a) { return rint(a); }
T T_add(T a, T b) { return a + b; }
T T_subtract(T a, T b) { return a - b; }
T T_multiply(T a, T b) { return (T)(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }
T T_square(T a) { return T_multiply(a, a); }
T T_reciprocal(T a) { return T_divide((T)(1, 0), a); }

/* Scaling by the larger part of b keeps the products from overflowing. */
T T_divide(T a, T b)
{
    if (b.x == 0 && b.y == 0)
        return a / fabs(b.x);
    if (fabs(b.x) < fabs(b.y))
        a = (T)(a.y, -a.x), b = (T)(b.y, -b.x);
    R ratio = b.y / b.x;
    return (T)(a.x + a.y * ratio, a.y - a.x * ratio) / (b.x + b.y * ratio);
}

T T_sign(T a)
{
    if (isinf(a.x) != isinf(a.y))
        return isinf(a.x) ? (T)(copysign((R)1, a.x), 0) : (T)(0, copysign((R)1, a.y));
    return a.x == 0 && a.y == 0 ? (T)0 : a / T_abs(a);
}

uchar T_isfinite(T a) { return isfinite(a.x) && isfinite(a.y); }
uchar T_isinf(T a) { return isinf(a.x) || isinf(a.y); }
uchar T_isnan(T a) { return isnan(a.x) || isnan(a.y); }
uchar T_equal(T a, T b) { return a.x == b.x && a.y == b.y; }
uchar T_not_equal(T a, T b) { return !T_equal(a, b); }

/* NumPy orders by the real parts, and then by the imaginary ones. */
uchar T_less(T a, T b) { return a.x == b.x ? a.y < b.y : a.x < b.x && !isnan(a.y) && !isnan(b.y); }
uchar T_less_equal(T a, T b) { return T_less(a, b) || T_equal(a, b); }
uchar T_greater(T a, T b) { return T_less(b, a); }
uchar T_greater_equal(T a, T b) { return T_less_equal(b, a); }
T T_maximum(T a, T b) { return T_isnan(a) || T_less_equal(b, a) ? a : b; }
T T_minimum(T a, T b) { return T_isnan(a) || T_less_equal(a, b) ? a : b; }

T T_sqrt(T a)
{
    if (isinf(a.y))
        return (T)(INFINITY, a.y);
    if (a.x == 0 && a.y == 0)
        return (T)(0, a.y);
    R size = fmax(fabs(a.x), fabs(a.y)), scale = size > 1e30f ? 0.5f : size < 1e-30f ? 0x1p30f : 1;
    T scaled = a * (scale * scale);
    R larger = sqrt((fabs(scaled.x) + T_abs(scaled)) / 2) / scale, smaller = fabs(a.y) / (2 * larger);
    return a.x >= 0 ? (T)(larger, copysign(smaller, a.y)) : (T)(smaller, copysign(larger, a.y));
}

/* e^x times a factor, where e^x alone may overflow. */
T T_grown(R x, T factor)
{
    R root = exp(x / 2);
    return x < 80 ? exp(x) * factor : root * factor * root;
}

T T_exp(T a)
{
    if (a.y == 0)
        return (T)(exp(a.x), a.y);
    if (isinf(a.x) && !isfinite(a.y))
        return a.x < 0 ? (T)0 : (T)(a.x, NAN);
    return T_grown(a.x, (T)(cos(a.y), sin(a.y)));
}

T T_expm1(T a)
{
    if (!(fabs(a.x) < 1))
        return T_exp(a) - (T)(1, 0);
    R sine = sin(a.y / 2);
    return (T)(expm1(a.x) * cos(a.y) - 2 * sine * sine, exp(a.x) * sin(a.y));
}

T T_log(T a)
{
    R high = R_maximum(fabs(a.x), fabs(a.y)), low = R_minimum(fabs(a.x), fabs(a.y)), angle = atan2(a.y, a.x);
    if (high > 0.5f && high < 2)
        return (T)(log1p((high - 1) * (high + 1) + low * low) / 2, angle);
    int shift = high > 1e30f ? -1 : high < 1e-30f ? 60 : 0;
    return (T)(log(T_abs(a * ldexp((R)1, shift))) - shift * M_LN2, angle);
}

T T_log1p(T a)
{
    if (fabs(a.x) < 0.5f && fabs(a.y) < 0.5f)
        return (T)(log1p(a.x * (2 + a.x) + a.y * a.y) / 2, atan2(a.y, 1 + a.x));
    return T_log((T)(1 + a.x, a.y));
}

T T_log2(T a) { return T_log(a) * M_LOG2E; }
T T_log10(T a) { return T_log(a) * M_LOG10E; }

T T_pow(T a, T b)
{
    if (b.x == 0 && b.y == 0)
        return (T)(1, 0);
    if (a.x == 0 && a.y == 0)
        return b.x > 0 ? (T)0 : (T)NAN;
    if (b.y != 0 || b.x != rint(b.x) || fabs(b.x) >= 100)
        return T_exp(T_multiply(b, T_log(a)));
    int count = fabs(b.x);
    T result = a;
    for (int bit = 30 - clz(count); bit >= 0; bit--)
        result = count >> bit & 1 ? T_multiply(T_square(result), a) : T_square(result);
    return b.x < 0 ? T_reciprocal(result) : result;
}

T T_sinh(T a)
{
    if (a.y == 0)
        return (T)(sinh(a.x), a.y);
    if (!isfinite(a.y) && (a.x == 0 || isinf(a.x)))
        return (T)(a.x, NAN);
    if (fabs(a.x) > 22)
        return T_grown(fabs(a.x), (T)(sign(a.x) * cos(a.y), sin(a.y)) / 2);
    return (T)(sinh(a.x) * cos(a.y), cosh(a.x) * sin(a.y));
}

T T_cosh(T a)
{
    if (a.y == 0)
        return (T)(cosh(a.x), copysign((R)1, a.x) * a.y);
    if (!isfinite(a.y) && (a.x == 0 || isinf(a.x)))
        return a.x == 0 ? (T)(NAN, 0) : (T)(INFINITY, NAN);
    if (fabs(a.x) > 22)
        return T_grown(fabs(a.x), (T)(cos(a.y), sign(a.x) * sin(a.y)) / 2);
    return (T)(cosh(a.x) * cos(a.y), sinh(a.x) * sin(a.y));
}

T T_tanh(T a)
{
    if (a.y == 0)
        return (T)(tanh(a.x), a.y);
    if (!isfinite(a.y))
        return isinf(a.x) ? (T)(sign(a.x), copysign((R)0, a.y)) : (T)(a.x == 0 ? a.x : NAN, NAN);
    R sine = sin(a.y), cosine = cos(a.y), rise = sinh(a.x);
    if (fabs(a.x) > 22)
        return (T)(sign(a.x), 4 * sine * cosine * exp(-2 * fabs(a.x)));
    return (T)(rise * cosh(a.x), sine * cosine) / (rise * rise + cosine * cosine);
}

T T_sin(T a) { return T_sinh(a.yx).yx; }
T T_cos(T a) { return T_cosh((T)(-a.y, a.x)); }
T T_tan(T a) { return T_tanh(a.yx).yx; }

/* From here on the 1 in 1 + a is lost to rounding, and squares may overflow. */
uchar T_is_far(T a) { return fabs(a.x) > 1e17f || fabs(a.y) > 1e17f; }

T T_asin(T a)
{
    if (T_is_far(a))
        return (T)(atan2(a.x, fabs(a.y)), copysign(T_log(a).x + M_LN2, a.y));
    T minus = T_sqrt((T)(1 - a.x, -a.y)), plus = T_sqrt((T)(1 + a.x, a.y));
    R angle = a.x == 0 ? a.x : atan2(a.x, minus.x * plus.x - minus.y * plus.y);
    return (T)(angle, asinh(minus.x * plus.y - minus.y * plus.x));
}

T T_acos(T a)
{
    if (T_is_far(a))
        return (T)(atan2(fabs(a.y), a.x), -copysign(T_log(a).x + M_LN2, a.y));
    T minus = T_sqrt((T)(1 - a.x, -a.y)), plus = T_sqrt((T)(1 + a.x, a.y));
    return (T)(a.x == 0 ? M_PI_2 : 2 * atan2(minus.x, plus.x), asinh(plus.x * minus.y - plus.y * minus.x));
}

T T_atanh(T a)
{
    R x = fabs(a.x), radius = T_abs(a / 2);
    if (T_is_far(a)) {
        R real = isinf(radius) ? 0 : x / 4 / radius / radius;
        return (T)(copysign(real, a.x), isnan(radius) || isnan(a.y) ? NAN : copysign(M_PI_2, a.y));
    }
    R near = hypot(1 - x, a.y);
    R real = x == 0 ? x : near < 1e-9f ? log(2 / near) / 2 : log1p(4 * x / (near * near)) / 4;
    return (T)(copysign(real, a.x), atan2(2 * a.y, (1 - x) * (1 + x) - a.y * a.y) / 2);
}

T T_asinh(T a) { return T_asin(a.yx).yx; }
T T_atan(T a) { return T_atanh(a.yx).yx; }

T T_acosh(T a)
{
    T angle = T_acos(a);
    return (T)(fabs(angle.y), copysign(angle.x, a.y));
}
