// The programs that give a set of graph functions their values and derivatives. Each is compiled
// when it is first needed.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "expr/adjoint.hpp"
#include "problem/objective/shape.hpp"
#include "problem/objective/tape.hpp"
#include "solve/task/evaluator.hpp"

namespace talweg {

class Routine;
class Evaluator;

class CompiledFunctions final : public descent::VectorEvaluator {
 public:
  using In = linalg::In;
  using Out = linalg::Out;

  /// The roots are uniform. `widths` follow the variables in the parameter vector; they and the
  /// tape are looked at on each run, and must outlive this.
  CompiledFunctions(Tape& tape, std::vector<NodeId> roots, In widths, int threads);
  ~CompiledFunctions() override;

  [[nodiscard]] std::size_t count() const override { return roots_.size(); }
  void values(In x, Out values) override;
  void jacobian(In x, Out values, linalg::Jacobian& jacobian) override;
  void add_hessian(In x, In weights, linalg::Matrix& hessian) override;

  /// The rest is for a single root. Its value at each row of `points`.
  void values_at(const linalg::Matrix& points, Out values);
  void jacobian(In x, Out value, Out gradient);
  void hessian_times(In x, In direction, Out product) { weighted_times(x, {}, direction, product); }
  /// 2 J'J, for the squares that make up the root.
  void gauss_newton(In x, std::span<const Square> squares, linalg::Matrix& hessian);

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
  std::vector<double> parameters_;
  std::vector<double> scratch_;
  linalg::Jacobian pattern_;  // All but the values.
  std::vector<Adjoint> gradient_;
  std::optional<std::size_t> band_;  // Set once the Hessian is built from products.
  std::unique_ptr<Routine> values_;
  std::vector<std::unique_ptr<Evaluator>> workers_;  // For `values_at`.
  std::unique_ptr<Routine> jacobian_;
  std::unique_ptr<Routine> hessian_;
  std::unique_ptr<Routine> product_;
  std::unique_ptr<Routine> gauss_newton_;
};

}  // namespace talweg
