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

  /// The roots are uniform. `widths` follow the variables in the parameter vector; they and the
  /// tape are looked at on each run, and must outlive this. `squares` make up a single root.
  CompiledFunctions(Tape& tape, std::vector<NodeId> roots, In widths, int threads,
                    std::vector<Square> squares = {});

  [[nodiscard]] std::size_t count() const override { return roots_.size(); }
  void values(In x, Out values) override;
  void jacobian(In x, Out values, linalg::Jacobian& jacobian) override;
  void add_hessian(In x, In weights, linalg::Matrix& hessian) override;

  double value(In x) override;
  void values(const linalg::Matrix& points, Out values) override;
  double gradient(In x, Out gradient) override;
  void hessian(In x, linalg::Matrix& hessian) override;
  void gauss_newton(In x, linalg::Matrix& hessian) override;
  void hessian_times(In x, In /*gradient*/, In direction, Out product) override {
    weighted_times(x, {}, direction, product);
  }

 private:
  [[nodiscard]] In parameters(In x, In weights = {}, In direction = {});
  [[nodiscard]] std::size_t first_weight() const { return tape_.variables + widths_.size(); }
  const std::vector<Adjoint>& weighted_gradient();
  void compile_jacobian();
  std::unique_ptr<Routine> compile_hessian();
  void weighted_times(In x, In weights, In direction, Out product);

  Tape& tape_;
  std::vector<NodeId> roots_;
  In widths_;
  int threads_;
  std::vector<Square> squares_;
  std::vector<double> parameters_;
  std::vector<double> scratch_;
  linalg::Jacobian pattern_;  // All but the values.
  std::vector<Adjoint> gradient_;
  std::optional<std::size_t> band_;  // Set once the Hessian is built from products.
  Routine values_;
  std::vector<std::unique_ptr<talweg::Evaluator>> workers_;  // For many points at once.
  std::unique_ptr<Routine> jacobian_;
  std::unique_ptr<Routine> hessian_;
  std::unique_ptr<Routine> product_;
  std::unique_ptr<Routine> gauss_newton_;
};

}  // namespace talweg
