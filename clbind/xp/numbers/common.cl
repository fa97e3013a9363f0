/* The elementwise functions for any number but a complex one. functions.py explains the placeholders. */

T T_positive(T a) { return a; }
T T_conj(T a) { return a; }
T T_real(T a) { return a; }
T T_imag(T a) { return 0; }
T T_square(T a) { return T_multiply(a, a); }
T T_maximum(T a, T b) { return a > b || a != a ? a : b; }
T T_minimum(T a, T b) { return a < b || a != a ? a : b; }

uchar T_equal(T a, T b) { return a == b; }
uchar T_not_equal(T a, T b) { return a != b; }
uchar T_less(T a, T b) { return a < b; }
uchar T_less_equal(T a, T b) { return a <= b; }
uchar T_greater(T a, T b) { return a > b; }
uchar T_greater_equal(T a, T b) { return a >= b; }
