// What HIP's own headers would provide: qualifiers, vector types and the basic operations.
// The simulator defines D4R_SIM and supplies the qualifiers and the amdgcn builtins itself.
#pragma once

#ifdef D4R_SIM
#define D4R_PRAGMA(text)  // twins build much faster with their loops left alone
#else
#define D4R_DEVICE __attribute__((device, always_inline)) inline
#define D4R_GLOBAL __attribute__((device))
#define D4R_LDS(Type, name) __attribute__((shared)) Type name
#define D4R_EXPORT(name, value) \
  extern "C" { __attribute__((device, used)) unsigned name = value; }
#define D4R_PRAGMA(text) _Pragma(#text)
#endif

// A loop that is always unrolled, so that the arrays it indexes stay in registers.
#define D4R_EACH(index, count) D4R_PRAGMA(unroll) for (int index = 0; index < (count); ++index)

namespace {

template <class Element, int Count>
using Vector = Element __attribute__((ext_vector_type(Count)));

using Byte = unsigned char;
using Half = _Float16;
using Word = unsigned;
using Pair = Vector<Half, 2>;

constexpr Word kSigns = 0x80008000;  // of a Pair

template <class Element, int Count>
struct Array {
  Element items[Count];
  D4R_DEVICE Element& operator[](int index) { return items[index]; }
  D4R_DEVICE const Element& operator[](int index) const { return items[index]; }
};

template <class To, class From>
D4R_DEVICE To bits_as(const From& value) {
  return __builtin_bit_cast(To, value);
}

template <class Number>
constexpr Number lesser(Number a, Number b) { return a < b ? a : b; }
template <class Number>
constexpr Number greater(Number a, Number b) { return a < b ? b : a; }

template <class Halves>
D4R_DEVICE Halves at_least(Halves x, Half floor) { return __builtin_elementwise_maxnum(x, Halves(floor)); }

constexpr int kLanes = 32;

}  // namespace

// Thread indices, the barrier, approximate functions and hints about memory.
#if defined(D4R_NVIDIA) && !defined(D4R_SIM)
#include "ptx.h"
#else
#include "amdgcn.h"
#endif

namespace {

D4R_DEVICE unsigned lane() { return thread_x() % kLanes; }

}  // namespace
