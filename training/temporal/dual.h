// A number with its derivatives by N inputs. A function of it gives both values and gradients.
#pragma once
#include "jobs.h"

template <int N> struct Dual {
    float value, by[N];
    FN Dual(float constant = 0) : value(constant), by{} {}
};

// The chain rule, for a function of `a` and `b` with the given value and slopes.
template <int N> FN Dual<N> chain(float value, const Dual<N>& a, float by_a, const Dual<N>& b, float by_b) {
    Dual<N> result = value;
    UNROLL for (int i = 0; i < N; i++) result.by[i] = a.by[i] * by_a + b.by[i] * by_b;
    return result;
}
template <int N> FN Dual<N> chain(float value, const Dual<N>& a, float by_a) {
    Dual<N> result = value;
    UNROLL for (int i = 0; i < N; i++) result.by[i] = a.by[i] * by_a;
    return result;
}
FN float chain(float value, float, float) { return value; }

FN float value_of(float a) { return a; }
template <int N> FN float value_of(const Dual<N>& a) { return a.value; }

#define OPERATOR(op, by_a, by_b)                                                  \
    template <int N> FN Dual<N> operator op(const Dual<N>& x, const Dual<N>& y) { \
        float a = x.value, b = y.value;                                           \
        return chain(a op b, x, by_a, y, by_b);                                   \
    }                                                                             \
    template <int N> FN Dual<N> operator op(const Dual<N>& x, float b) {          \
        float a = x.value;                                                        \
        return chain(a op b, x, by_a);                                            \
    }                                                                             \
    template <int N> FN Dual<N> operator op(float a, const Dual<N>& y) {          \
        float b = y.value;                                                        \
        return chain(a op b, y, by_b);                                            \
    }
OPERATOR(+, 1, 1)
OPERATOR(-, 1, -1)
OPERATOR(*, b, a)
OPERATOR(/, 1 / b, -a / b / b)
#undef OPERATOR

template <class T> FN T larger(const T& a, const T& b) { return value_of(a) >= value_of(b) ? a : b; }
template <class T> FN T magnitude(const T& a) {
    return chain(fabsf(value_of(a)), a, copysignf(1, value_of(a)));
}
template <class T> FN T saturated(const T& a) {
    return chain(sat(value_of(a)), a, sat(value_of(a)) == value_of(a));
}
template <class T> FN T power_of_two(const T& a) {
    float value = exp2f(value_of(a));
    return chain(value, a, 0.69314718f * value);
}
