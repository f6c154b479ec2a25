// The curves of speed/curves.py, with the hand-written derivatives that the peers need.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>

namespace bench {

struct Gaussian {
  static constexpr int size = 3;
  template <bool slopes>
  static double at(double x, const double* p, double* slope) {
    const double inverse = 1 / p[2];
    const double u = (x - p[1]) * inverse;
    const double e = std::exp(-0.5 * u * u);
    if constexpr (slopes) {
      slope[0] = e;
      slope[1] = p[0] * e * u * inverse;
      slope[2] = slope[1] * u;
    }
    return p[0] * e;
  }
};

struct PseudoVoigt {
  static constexpr int size = 4;
  template <bool slopes>
  static double at(double x, const double* p, double* slope) {
    const double inverse = 2 / p[2];
    const double u = (x - p[1]) * inverse;
    const double lorentz = 1 / (1 + u * u);
    const double gauss = std::exp(-std::numbers::ln2 * u * u);
    const double shape = p[3] * lorentz + (1 - p[3]) * gauss;
    if constexpr (slopes) {
      slope[0] = shape;
      slope[1] = 2 * p[0] * u * inverse *
                 (p[3] * lorentz * lorentz + (1 - p[3]) * std::numbers::ln2 * gauss);
      slope[2] = 0.5 * slope[1] * u;
      slope[3] = p[0] * (lorentz - gauss);
    }
    return p[0] * shape;
  }
};

struct Lorentzian {
  static constexpr int size = 3;
  template <bool slopes>
  static double at(double x, const double* p, double* slope) {
    const double inverse = 1 / p[2];
    const double u = (x - p[1]) * inverse;
    const double shape = 1 / (1 + u * u);
    if constexpr (slopes) {
      slope[0] = shape;
      slope[1] = 2 * p[0] * shape * shape * u * inverse;
      slope[2] = slope[1] * u;
    }
    return p[0] * shape;
  }
};

struct Decay {
  static constexpr int size = 2;
  template <bool slopes>
  static double at(double x, const double* p, double* slope) {
    const double e = std::exp(-p[1] * x);
    if constexpr (slopes) {
      slope[0] = e;
      slope[1] = -p[0] * x * e;
    }
    return p[0] * e;
  }
};

struct Saturation {
  static constexpr int size = 2;
  template <bool slopes>
  static double at(double x, const double* p, double* slope) {
    const double inverse = 1 / (p[1] + x);
    if constexpr (slopes) {
      slope[0] = x * inverse;
      slope[1] = -p[0] * x * inverse * inverse;
    }
    return p[0] * x * inverse;
  }
};

struct Ringing {
  static constexpr int size = 4;
  template <bool slopes>
  static double at(double x, const double* p, double* slope) {
    const double e = std::exp(-p[1] * x);
    const double wave = e * std::sin(p[2] * x + p[3]);
    if constexpr (slopes) {
      slope[0] = wave;
      slope[1] = -p[0] * x * wave;
      slope[3] = p[0] * e * std::cos(p[2] * x + p[3]);
      slope[2] = slope[3] * x;
    }
    return p[0] * wave;
  }
};

/// `count` terms, and a polynomial baseline with `baseline` coefficients (at most 2).
template <class Term, int count, int baseline>
struct Curve {
  static constexpr int size = count * Term::size + baseline;

  template <bool slopes>
  static double at(double x, const double* p, double* slope) {
    double value = 0;
    for (int k = 0; k < count; ++k)
      value += Term::template at<slopes>(x, p + k * Term::size, slope + k * Term::size);
    for (int k = 0; k < baseline; ++k) {
      const double power = k == 0 ? 1 : x;
      value += p[size - baseline + k] * power;
      if constexpr (slopes) slope[size - baseline + k] = power;
    }
    return value;
  }
};

/// A curve whose last parameter is a tenth of its first.
template <class Whole>
struct Tied {
  static constexpr int size = Whole::size - 1;

  template <bool slopes>
  static double at(double x, const double* p, double* slope) {
    double all[Whole::size];
    double all_slopes[Whole::size];
    std::copy_n(p, size, all);
    all[size] = 0.1 * p[0];
    const double value = Whole::template at<slopes>(x, all, all_slopes);
    if constexpr (slopes) {
      all_slopes[0] += 0.1 * all_slopes[size];
      std::copy_n(all_slopes, size, slope);
    }
    return value;
  }
};

}  // namespace bench
