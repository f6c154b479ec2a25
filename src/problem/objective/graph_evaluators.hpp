// Graph functions, dressed as the evaluators that the solvers see.
#pragma once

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
    compiled_.add_hessian(x, {}, hessian);
  }
  void gauss_newton(In x, linalg::Matrix& hessian) override {
    compiled_.add_gauss_newton(x, squares_, hessian);
  }
  void hessian_times(In x, In /*gradient*/, In direction, Out product) override {
    compiled_.hessian_times(x, {}, direction, product);
  }
  void values(const linalg::Matrix& points, Out values) override {
    counts.values += points.rows;
    compiled_.values_at(points, values);
  }

 private:
  CompiledFunctions compiled_;
  std::vector<Square> squares_;
};

class GraphVector final : public descent::VectorEvaluator {
 public:
  using In = linalg::In;
  using Out = linalg::Out;

  GraphVector(Tape& tape, std::vector<NodeId> roots, In widths, int threads)
      : compiled_(tape, std::move(roots), widths, threads) {}

  [[nodiscard]] std::size_t count() const override { return compiled_.count(); }
  void values(In x, Out values) override { compiled_.values(x, values); }
  void jacobian(In x, Out values, Out jacobian) override {
    compiled_.jacobian(x, values, jacobian);
  }
  void add_hessian(In x, In weights, linalg::Matrix& hessian) override;

 private:
  CompiledFunctions compiled_;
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
