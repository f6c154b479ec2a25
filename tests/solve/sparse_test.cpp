// Systems of residuals: differences over a sparsity pattern, and the dense and iterative solvers.
#include <gtest/gtest.h>

#include "solve/differences/callbacks.hpp"
#include "solve/sparse/differences.hpp"

namespace talweg::sparse {
namespace {

// x[i]³ + x[i + 1] = 10·unit³, in a chain that ends at x = 2·unit, so that every x is 2·unit.
Outcome solve_chain(std::size_t size, double unit, double upper, std::size_t& calls) {
  System system = {size, [&](In x, Out residuals) {
                     ++calls;
                     for (std::size_t i = 0; i < size; ++i) {
                       const double own = x[i] / unit;
                       residuals[i] = own * own * own + (i + 1 < size ? x[i + 1] / unit : 2) - 10;
                     }
                   }};
  const Options options = {.lower = std::vector(size, -infinity),
                           .upper = std::vector(size, upper)};
  DifferenceOptions pattern;
  for (std::int32_t j = 0; j < static_cast<std::int32_t>(size); ++j) {
    for (std::int32_t i = std::max(j - 1, 0); i <= j; ++i) {
      pattern.row.push_back(i);
      pattern.column.push_back(j);
    }
  }
  add_differences(system, options, pattern);
  return solve(system, std::vector(size, unit), options);
}

TEST(SparseSystem, IsSolvedInAnyUnitsWithFewCallsWhateverItsSize) {
  for (const std::size_t size : {5, 3000}) {
    for (const double unit : {1e-12, 1.0, 1e9}) {
      std::size_t calls = 0;
      const Outcome outcome = solve_chain(size, unit, infinity, calls);
      EXPECT_EQ(outcome.status, Status::converged);
      EXPECT_LT(calls, 100U);
      for (const double x : outcome.x) ASSERT_NEAR(x / unit, 2, 1e-12);
    }
  }
}

TEST(SparseSystem, EndsExactlyOnItsBounds) {
  for (const std::size_t size : {5, 3000}) {
    std::size_t calls = 0;
    const Outcome outcome = solve_chain(size, 1, 1.5, calls);
    EXPECT_EQ(outcome.status, Status::converged);
    EXPECT_EQ(outcome.x, std::vector(size, 1.5));
  }
}

// The square of one variable.
struct SquareOf final : descent::VectorEvaluator {
  explicit SquareOf(std::size_t variable) : variable(variable) {}

  [[nodiscard]] std::size_t count() const override { return 1; }
  void values(In, Out) override {}
  void jacobian(In, Out, Jacobian&) override {}
  void add_hessian(In, In, Matrix&) override {}
  bool sparse_hessian(In x, In weights, Jacobian& lower) override {
    lower.reset(Jacobian::Form::entries, x.size(), x.size());
    lower.add(variable, variable, 2 * weights[0]);
    return true;
  }

  std::size_t variable;
};

TEST(Stack, GivesEachPartItsOwnWeightsInASparseHessian) {
  std::vector<std::shared_ptr<descent::VectorEvaluator>> parts;
  for (const std::size_t variable : {1, 0}) parts.push_back(std::make_unique<SquareOf>(variable));
  Jacobian lower;
  ASSERT_TRUE(descent::stack(std::move(parts))->sparse_hessian(Vector(2), Vector{3, 5}, lower));
  Vector whole(4);
  lower.write_dense(whole);
  EXPECT_EQ(whole, (Vector{10, 0, 0, 6}));
}

}  // namespace
}  // namespace talweg::sparse
