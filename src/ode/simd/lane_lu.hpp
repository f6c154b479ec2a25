// Gaussian elimination with partial pivoting, on a real or complex matrix in each lane. It passes
// over the entries that are zero in all of them.
#pragma once

#include "ode/simd/tangents.hpp"

namespace talweg::ode::TALWEG_TARGET {

struct Complex {
  Lanes real;
  Lanes imaginary;
};

HWY_INLINE Complex operator-(const Complex& a, const Complex& b) {
  return {a.real - b.real, a.imaginary - b.imaginary};
}
HWY_INLINE Complex operator*(const Complex& a, const Complex& b) {
  return {a.real * b.real - a.imaginary * b.imaginary, a.real * b.imaginary + a.imaginary * b.real};
}
HWY_INLINE Complex where(Mask chosen, const Complex& yes, const Complex& no) {
  return {where(chosen, yes.real, no.real), where(chosen, yes.imaginary, no.imaginary)};
}
/// The 1-norm, which is enough to choose a pivot.
HWY_INLINE Lanes abs(const Complex& z) { return abs(z.real) + abs(z.imaginary); }
HWY_INLINE Lanes reciprocal(Lanes x) { return Lanes(1) / x; }
HWY_INLINE Complex reciprocal(const Complex& z) {
  const Lanes scale = reciprocal(z.real * z.real + z.imaginary * z.imaginary);
  return {z.real * scale, -z.imaginary * scale};
}

template <class Number>
class LaneLu {
 public:
  explicit LaneLu(std::size_t size) : size_(size), entries_(size * size) {}

  Number& operator()(std::size_t i, std::size_t j) { return entries_[i * size_ + j]; }

  /// A singular matrix gives solutions that are not finite.
  void factor() {
    LaneLu& a = *this;
    exchanges_.clear();
    for (std::size_t k = 0; k < size_; ++k) {
      for (std::size_t i = k + 1; i < size_; ++i) {
        const Mask is_larger = abs(a(i, k)) > abs(a(k, k));
        if (!any(is_larger)) continue;
        exchanges_.push_back({is_larger, i, k});
        for (std::size_t j = 0; j < size_; ++j) exchange(is_larger, a(i, j), a(k, j));
      }
      a(k, k) = reciprocal(a(k, k));
      for (std::size_t i = k + 1; i < size_; ++i) {
        if (!is_used(i, k)) continue;
        const Number multiple = a(i, k) = a(i, k) * a(k, k);
        for (std::size_t j = k + 1; j < size_; ++j) a(i, j) = a(i, j) - multiple * a(k, j);
      }
    }
    bands_.resize(size_);
    for (std::size_t i = 0; i < size_; ++i) {
      auto& [first, last] = bands_[i] = {0, size_ - 1};
      while (first < i && !is_used(i, first)) ++first;
      while (last > i && !is_used(i, last)) --last;
    }
  }

  /// x = inverse(A) x
  HWY_INLINE void solve(Number* x) {
    LaneLu& a = *this;
    for (const auto& [chosen, i, k] : exchanges_) exchange(chosen, x[i], x[k]);
    const auto reduced = [&](std::size_t i, std::size_t first, std::size_t end) {
      Number rest = x[i];
      for (std::size_t j = first; j < end; ++j) rest = rest - a(i, j) * x[j];
      return rest;
    };
    for (std::size_t i = 1; i < size_; ++i) x[i] = reduced(i, bands_[i].first, i);
    for (std::size_t i = size_; i-- > 0;) x[i] = reduced(i, i + 1, bands_[i].last + 1) * a(i, i);
  }

 private:
  struct Exchange {
    Mask chosen;
    std::size_t row;
    std::size_t other_row;
  };
  /// The columns between which a row of the factors is not zero.
  struct Band {
    std::size_t first;
    std::size_t last;
  };

  HWY_INLINE bool is_used(std::size_t i, std::size_t j) {
    return any(!(abs((*this)(i, j)) == Lanes(0)));
  }
  HWY_INLINE static void exchange(Mask chosen, Number& a, Number& b) {
    const Number first = a;
    a = where(chosen, b, a);
    b = where(chosen, first, b);
  }

  std::size_t size_;
  /// After `factor`: L below the diagonal, U above it, and the pivots' reciprocals on it.
  std::vector<Number> entries_;
  std::vector<Exchange> exchanges_;
  std::vector<Band> bands_;
};

}  // namespace talweg::ode::TALWEG_TARGET
