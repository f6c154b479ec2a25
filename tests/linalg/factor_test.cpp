// The sparse factorizations, against dense eigenvalues and known solutions.
#include <gtest/gtest.h>

#include "core/random.hpp"
#include "linalg/dense.hpp"
#include "linalg/normal_factor.hpp"
#include "linalg/sparse_solver.hpp"

namespace talweg::linalg {
namespace {

Jacobian empty_matrix(std::size_t rows, std::size_t columns) {
  return {.form = Jacobian::Form::entries, .rows = rows, .columns = columns};
}

Vector random_vector(Random& random, std::size_t size) {
  Vector values(size);
  for (double& value : values) value = random.normal();
  return values;
}

// Entries fall on either side of the diagonal, and some in the same place.
Jacobian random_symmetric(Random& random, std::size_t size, std::size_t links, double zero_share) {
  Jacobian matrix = empty_matrix(size, size);
  for (std::size_t i = 0; i < size; ++i) {
    if (random.uniform(0, 1) >= zero_share) matrix.add(i, i, random.normal());
    matrix.add(i, (i + 1) % size, random.normal());
    for (std::size_t k = 0; k < links; ++k) matrix.add(i, random.below(size), random.normal());
  }
  return matrix;
}

// Pairs of variables that meet only through a shared part. Some are too weak to be pivots alone.
Jacobian random_arrow(Random& random, std::size_t pairs) {
  constexpr std::size_t shared = 12;
  Jacobian matrix = empty_matrix(shared + 2 * pairs, shared + 2 * pairs);
  for (std::size_t i = 0; i < matrix.rows; ++i) {
    const double size = i >= shared && i / 2 % 25 == 0 ? 1e-13 : 1;
    matrix.add(i, i, size * random.normal());
    if (i % 2 == 1) matrix.add(i, i - 1, size * random.normal());
    for (int k = 0; k < 5; ++k) matrix.add(i, random.below(shared), random.normal());
  }
  return matrix;
}

Vector eigenvalues(const Jacobian& symmetric) {
  Matrix dense(symmetric.rows, symmetric.rows);
  symmetric.for_each([&](std::size_t i, std::size_t j, double value) {
    dense(i, j) += value;
    if (i != j) dense(j, i) += value;
  });
  return spectrum_of(dense).values;
}

SparseLdlt planned(const Jacobian& symmetric) {
  return SparseLdlt(plan_elimination(symmetric, 1e12).value_or(Elimination()));
}

TEST(SparseLdlt, FindsTheInertiaAndTheSolutionOnEveryInstructionSet) {
  for (std::uint64_t seed = 0; seed < 102; ++seed) {
    use_simd_target(static_cast<SimdTarget>(seed % 3));
    Random random(seed);
    const std::size_t half = 1 + random.below(seed < 60 ? 20 : 70);
    const Jacobian matrix =
        seed < 90 ? random_symmetric(random, 2 * half, random.below(5), 0.5 * random.below(3))
                  : random_arrow(random, 80);
    const std::size_t size = matrix.rows;
    SparseLdlt factor = planned(matrix);
    const Inertia inertia = factor.factor(matrix).value_or(Inertia{size + 1});
    const Vector spectrum = eigenvalues(matrix);
    EXPECT_EQ(inertia.negative, std::ranges::count_if(spectrum, [](double v) { return v < 0; }));
    const Vector truth = random_vector(random, size);
    Vector x(size);
    symmetric_times(matrix, truth, x);
    EXPECT_LT(factor.solve_refined(matrix, x), 1e-13) << seed;
    subtract(x, truth, x);
    EXPECT_LT(largest(x), 1e-7) << seed;
  }
  use_simd_target(best_simd_target());
}

TEST(SparseLdlt, CountsTheZerosOfASingularMatrix) {
  // The Laplacian of three separate paths.
  Jacobian matrix = empty_matrix(30, 30);
  for (std::size_t i = 0; i < 30; ++i) {
    matrix.add(i, i, i % 10 == 0 || i % 10 == 9 ? 1 : 2);
    if (i % 10 > 0) matrix.add(i, i - 1, -1);
  }
  const Inertia inertia = planned(matrix).factor(matrix).value_or(Inertia());
  EXPECT_EQ(inertia.zero, 3);
  EXPECT_EQ(inertia.negative, 0);
}

TEST(SparseLdlt, RefusesValuesThatAreNotFinite) {
  Jacobian matrix = empty_matrix(1, 1);
  matrix.add(0, 0, std::nan(""));
  EXPECT_FALSE(planned(matrix).factor(matrix));
}

TEST(Elimination, IsLinearOnABandAndRefusesTooMuchWork) {
  const auto entries = [](std::size_t size) {
    Jacobian band = empty_matrix(size, size);
    for (std::size_t i = 3; i < size; ++i) {
      for (std::size_t j = i - 3; j <= i; ++j) band.add(i, j, 1);
    }
    return static_cast<double>(plan_elimination(band, 1e12).value_or(Elimination()).factor_entries);
  };
  EXPECT_NEAR(entries(10'000) / entries(1000), 10, 0.2);
  Random random(1);
  EXPECT_FALSE(plan_elimination(random_symmetric(random, 2000, 3, 0), 1e7));
}

TEST(NormalFactor, SolvesWithDenseRowsRepeatedEntriesAndHeldVariables) {
  constexpr std::size_t size = 400;
  Random random(2);
  Jacobian jacobian = empty_matrix(2 * size + 1, size);
  for (std::size_t k = 0; k < 6 * size; ++k)
    jacobian.add(random.below(2 * size), random.below(size), random.normal());
  jacobian.add(jacobian.row[0], jacobian.column[0], 1);
  for (std::size_t j = 0; j < size; ++j) jacobian.add(2 * size, j, 1);
  const Vector weights = random_vector(random, jacobian.rows);
  Vector shifts(size, 0.1);
  Vector truth = random_vector(random, size);
  shifts[7] = -1;
  truth[7] = 0;
  Vector image(jacobian.rows);
  Vector x(size);
  jacobian.times(truth, image);
  for (std::size_t i = 0; i < image.size(); ++i) image[i] *= weights[i] * weights[i];
  jacobian.transposed_times(image, x);
  move_along(x, 0.1, truth, x);

  NormalFactor factor;
  ASSERT_TRUE(factor.form(jacobian, weights) && factor.factor(shifts));
  factor.solve(Vector(x), x);
  subtract(x, truth, x);
  EXPECT_LT(largest(x), 1e-9);
}

TEST(SparseSolver, SolvesSymmetricUnsymmetricAndSingularSystems) {
  constexpr std::size_t size = 50;
  const Vector ones(size, 1);
  for (const auto& [end, above] : {std::pair{2.0, -1.0}, {2.0, -0.5}, {1.0, -1.0}}) {
    Jacobian matrix = empty_matrix(size, size);
    for (std::size_t i = 0; i < size; ++i) {
      if (i > 0) matrix.add(i, i - 1, -1);
      matrix.add(i, i, i == 0 || i + 1 == size ? end : 2);
      if (i + 1 < size) matrix.add(i, i + 1, above);
    }
    // With a mean of zero, it is also the shortest solution of the singular system.
    Vector truth(size);
    for (std::size_t i = 0; i < size; ++i) truth[i] = static_cast<double>(i) - 24.5;
    Vector x(size);
    matrix.times(truth, x);
    SparseSolver solver(matrix);
    EXPECT_EQ(solver.factor(matrix, ones, ones), end == 2);
    solver.solve(Vector(x), x);
    subtract(x, truth, x);
    EXPECT_LT(largest(x), 1e-6);
  }
}

}  // namespace
}  // namespace talweg::linalg
