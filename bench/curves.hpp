// The benchmark models: each as a formula for Talweg, and with hand-written derivatives for the
// peers.
#pragma once

#include <fmt/format.h>

#include <cmath>
#include <numbers>
#include <string>
#include <vector>

#include "core/random.hpp"

namespace bench {

struct Gaussian {
  static constexpr int size = 3;
  static constexpr const char* formula = "h{0}*exp(-(x - c{0})^2/(2*s{0}^2))";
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
  static constexpr const char* formula = "pseudo_voigt(x, h{0}, c{0}, w{0}, eta{0})";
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
  static constexpr const char* formula = "h{0}/(1 + ((x - c{0})/g{0})^2)";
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
  static constexpr const char* formula = "a{0}*exp(-k{0}*x)";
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
  static constexpr const char* formula = "v{0}*x/(k{0} + x)";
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
  static constexpr const char* formula = "a{0}*exp(-g{0}*x)*sin(w{0}*x + phase{0})";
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

  static std::string formula() {
    std::string text;
    for (int k = 0; k < count; ++k)
      text += (k > 0 ? " + " : "") + fmt::format(fmt::runtime(Term::formula), k);
    return text + (baseline > 0 ? " + b0" : "") + (baseline > 1 ? " + b1*x" : "");
  }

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

struct Workload {
  std::vector<double> x;
  std::vector<double> y;
  std::vector<double> start;
  /// Empty, or one for each row.
  std::vector<double> sigma;
  /// How many of the first parameters are kept at or above zero.
  int bounded = 0;
  /// Of a Cauchy loss; 0 for least squares.
  double loss_scale = 0;
  double expected_objective = 0;
};

template <class Model>
Workload draw(std::size_t rows, double first, double last, const std::vector<double>& truth,
              double noise, talweg::Random& random) {
  Workload workload = {.x = std::vector<double>(rows), .y = std::vector<double>(rows)};
  double unused[Model::size];
  for (std::size_t row = 0; row < rows; ++row) {
    workload.x[row] =
        first + (last - first) * static_cast<double>(row) / static_cast<double>(rows - 1);
    workload.y[row] =
        Model::template at<false>(workload.x[row], truth.data(), unused) + noise * random.normal();
  }
  return workload;
}

}  // namespace bench
