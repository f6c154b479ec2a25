// The programs that give a set of graph functions their values and derivatives. Each is compiled
// when it is first needed.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "expr/adjoint.hpp"
#include "problem/objective/routine.hpp"
#include "problem/objective/shape.hpp"
#include "solve/task/evaluator.hpp"

namespace talweg {

/// Constraints or equations; with a single root, it also serves as an objective.
class CompiledFunctions final : public descent::VectorEvaluator, public descent::Evaluator {
 public:
  using In = linalg::In;
  using Out = linalg::Out;

  /// A root is one function, or one for each of its rows. `widths` follow the variables in the
  /// parameter vector; they and the tape are looked at on each run, and must outlive this.
  /// `squares` make up a single root.
  CompiledFunctions(Tape& tape, const std::vector<NodeId>& roots, In widths, int threads,
                    std::vector<Square> squares = {});

  [[nodiscard]] std::size_t count() const override { return count_; }
  void values(In x, Out values) override;
  /// `values` may be empty. Entries are in order of row and then of column.
  void jacobian(In x, Out values, linalg::Jacobian& jacobian) override;
  void add_hessian(In x, In weights, linalg::Matrix& hessian) override;
  bool sparse_hessian(In x, In weights, linalg::Jacobian& lower) override;

  double value(In x) override;
  void values(const linalg::Matrix& points, Out values) override;
  double gradient(In x, Out gradient) override;
  void hessian(In x, linalg::Matrix& hessian) override;
  bool sparse_hessian(In x, linalg::Jacobian& lower) override;
  void gauss_newton(In x, linalg::Matrix& hessian) override;
  void hessian_times(In x, In /*gradient*/, In direction, Out product) override {
    weighted_times(x, {}, direction, product);
  }

  /// How a Jacobian with few zeros is stored.
  linalg::Jacobian::Form dense_form = linalg::Jacobian::Form::by_rows;

 private:
  [[nodiscard]] In parameters(In x, In weights = {}, In direction = {});
  [[nodiscard]] std::size_t first_weight() const { return tape_.variables + widths_.size(); }
  [[nodiscard]] ArrayPlan plan_of(std::span<const NodeId> nodes) const;
  const std::vector<Adjoint>& weighted_gradient();
  std::vector<NodeId> rates_of(std::span<const NodeId> nodes, std::size_t first_direction);
  void compile_jacobian();
  void jacobian_from_products(In x, linalg::Jacobian& jacobian);
  void times(In x, In direction, Out product);
  void transposed_times(In x, In weights, Out value, Out product);
  bool compile_hessian(std::size_t budget);
  void hessian_entries(In x, In weights, Out entries);
  void weighted_times(In x, In weights, In direction, Out product);

  Tape& tape_;
  std::vector<PlacedRun> functions_;
  std::vector<NodeId> roots_;
  std::size_t count_ = 0;
  In widths_;
  int threads_;
  std::vector<Square> squares_;
  std::vector<double> parameters_;
  std::vector<double> scratch_;
  /// All but the values. The Jacobian has no rows until it is compiled.
  linalg::Jacobian jacobian_shape_;
  linalg::Jacobian hessian_shape_;
  std::size_t hessian_budget_ = 0;
  std::optional<std::vector<Adjoint>> adjoints_;
  std::unique_ptr<Routine> values_;
  std::vector<std::unique_ptr<talweg::Evaluator>> workers_;  // For many points at once.
  std::unique_ptr<Routine> jacobian_;
  std::unique_ptr<Routine> forward_;
  std::unique_ptr<Routine> reverse_;
  std::unique_ptr<Routine> hessian_;
  std::unique_ptr<Routine> product_;
  std::unique_ptr<Routine> gauss_newton_;
};

}  // namespace talweg
