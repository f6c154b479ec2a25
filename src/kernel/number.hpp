// The few words in which kernels are written, so that one source serves plain numbers, SIMD lanes,
// GPU threads and graph nodes. Here they are defined for plain numbers; the other types bring their
// own. A kernel never branches on a number: it selects with `where`, and skips work with `any`.
#pragma once

#ifdef __CUDACC_RTC__
#define TALWEG_KERNEL __device__ inline
#else
#include <math.h>  // The functions that are built into a GPU's compiler.
#define TALWEG_KERNEL inline
#endif

namespace talweg {

template <class Number>
TALWEG_KERNEL Number where(bool condition, Number yes, Number no) {
  return condition ? yes : no;
}

TALWEG_KERNEL bool any(bool condition) { return condition; }

/// Applies a function of plain numbers. SIMD lanes apply it to each lane in turn.
template <class Function, class Number>
TALWEG_KERNEL Number each(Function function, Number a, Number b) {
  return function(a, b);
}

/// `a` wins a tie, and where either is NaN.
template <class Number>
TALWEG_KERNEL Number larger(Number a, Number b) {
  return where(b > a, b, a);
}

template <class Number>
TALWEG_KERNEL Number smaller(Number a, Number b) {
  return where(b < a, b, a);
}

template <class Number>
TALWEG_KERNEL auto is_finite(Number x) {
  return x * Number(0) == Number(0);
}

}  // namespace talweg
