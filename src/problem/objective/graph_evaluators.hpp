// An objective that is a graph, as the minimizers see it, and the rounding of its kinks.
#pragma once

#include <array>

#include "problem/objective/compiled.hpp"
#include "solve/local/local.hpp"

namespace talweg {

class GraphObjective final : public descent::Evaluator {
 public:
  using In = linalg::In;
  using Out = linalg::Out;

  GraphObjective(Tape& tape, NodeId root, In widths, int threads, std::vector<Square> squares = {})
      : compiled_(tape, {root}, widths, threads), squares_(std::move(squares)) {}

  double value(In x) override {
    ++counts.values;
    double found = 0;
    compiled_.values(x, {&found, 1});
    return found;
  }
  double gradient(In x, Out gradient) override {
    ++counts.values;
    ++counts.gradients;
    double found = 0;
    compiled_.jacobian(x, {&found, 1}, gradient);
    return found;
  }
  void hessian(In x, linalg::Matrix& hessian) override {
    ++counts.hessians;
    compiled_.add_hessian(x, std::array{1.0}, hessian);
  }
  void gauss_newton(In x, linalg::Matrix& hessian) override {
    compiled_.gauss_newton(x, squares_, hessian);
  }
  void hessian_times(In x, In /*gradient*/, In direction, Out product) override {
    compiled_.hessian_times(x, direction, product);
  }
  void values(const linalg::Matrix& points, Out values) override {
    counts.values += points.rows;
    compiled_.values_at(points, values);
  }

 private:
  CompiledFunctions compiled_;
  std::vector<Square> squares_;
};

/// Owns the widths that the rounded functions read.
class GraphSmoothing final : public descent::Smoothing {
 public:
  GraphSmoothing(Tape& tape, const Rounded& rounded);

  [[nodiscard]] linalg::In widths() const { return widths_; }
  void measure(linalg::In x) override;
  void set_width(double width) override;
  [[nodiscard]] bool has_kinks() const override { return std::ranges::count(switches_, false) > 0; }
  [[nodiscard]] bool has_switches() const override {
    return std::ranges::count(switches_, true) > 0;
  }

 private:
  std::vector<bool> switches_;
  linalg::Vector units_;
  linalg::Vector widths_;
  CompiledFunctions sizes_;
};

}  // namespace talweg
