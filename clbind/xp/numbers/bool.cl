/* The elementwise functions in which bools differ from integers. */

T T_logical_not(T a) { return !a; }
T T_logical_and(T a, T b) { return (a != 0) & (b != 0); }
T T_logical_or(T a, T b) { return (a | b) != 0; }
T T_logical_xor(T a, T b) { return !a != !b; }
T T_bitwise_invert(T a) { return !a; }
T T_add(T a, T b) { return T_logical_or(a, b); }
