// The subproblems inside the minimizers, checked by their conditions of optimality.
#include <gtest/gtest.h>

#include "core/random.hpp"
#include "core/simd_target.hpp"
#include "solve/differences/callbacks.hpp"
#include "solve/methods/stepper.hpp"
#include "solve/methods/trust_step.hpp"
#include "solve/task/curvature.hpp"
#include "solve/task/multiplier.hpp"
#include "solve/task/quadratic_program.hpp"

namespace talweg::descent {
namespace {

Matrix random_matrix(Random& random, std::size_t rows, std::size_t columns) {
  Matrix matrix(rows, columns);
  for (double& value : matrix.values) value = random.normal();
  return matrix;
}

Matrix random_definite(Random& random, std::size_t size) {
  return restricted(Matrix::identity(size + 2), random_matrix(random, size, size + 2));
}

TEST(QuadraticProgram, MeetsTheConditionsOfKarushKuhnAndTucker) {
  Random random(1);
  for (int trial = 0; trial < 200; ++trial) {
    const std::size_t size = 1 + random.below(6);
    const Matrix hessian = random_definite(random, size);
    const Vector slope = random_matrix(random, 1, size).values;
    const Vector inside = random_matrix(random, 1, size).values;
    LinearLimits limits{random_matrix(random, 1 + random.below(10), size)};
    for (std::size_t j = 0; j < limits.rows.rows; ++j) {
      multiply(limits.rows[j], 1 / norm(limits.rows[j]));
      const double value = dot(limits.rows[j], inside);
      const bool equality = random.below(5) == 0;
      limits.limits.push_back(
          {value - (equality ? 0 : random.uniform()), value + (equality ? 0 : 1)});
    }
    Matrix factor = hessian;
    ASSERT_TRUE(factor_cholesky(factor, 0));
    const auto solution = solve_quadratic(factor, slope, limits);
    ASSERT_TRUE(solution) << trial;

    Vector residual(size);
    hessian.times(solution->step, residual);
    move_along(residual, 1, slope, residual);
    limits.rows.add_rows(solution->multipliers, residual);
    EXPECT_LT(norm(residual), 1e-8);
    for (std::size_t j = 0; j < limits.rows.rows; ++j) {
      const double value = dot(limits.rows[j], solution->step);
      const double force = solution->multipliers[j];
      const double nearest = force > 0   ? limits.limits[j].upper
                             : force < 0 ? limits.limits[j].lower
                                         : value - excess(value, limits.limits[j]);
      EXPECT_NEAR(value, nearest, 1e-9);
    }
  }
}

TEST(QuadraticProgram, SaysWhenTheLimitsContradictEachOther) {
  LinearLimits limits{Matrix(2, 1), {{1, infinity}, {-infinity, 0}}};
  limits.rows.values = {1, 1};
  EXPECT_FALSE(solve_quadratic(Matrix::identity(1), Vector{0}, limits));
}

TEST(TrustStep, NoPointOfASlightlySmallerBallIsLower) {
  Random random(2);
  for (int trial = 0; trial < 100; ++trial) {
    Matrix hessian = trial % 2 == 0 ? random_definite(random, 3) : random_matrix(random, 3, 3);
    hessian.symmetrize();
    const Vector slope = trial % 5 == 1 ? Vector(3) : random_matrix(random, 1, 3).values;
    const auto model = [&](In step) {
      Vector image(3);
      hessian.times(step, image);
      return dot(slope, step) + dot(step, image) / 2;
    };
    TrustStep subproblem;
    subproblem.pose(hessian, slope, Vector(3, 1), {0, 1, 2});
    const In step = subproblem.solve(0.5);
    EXPECT_LE(norm(step), 0.55);
    for (int sample = 0; sample < 100; ++sample) {
      Vector other = random_matrix(random, 1, 3).values;
      multiply(other, 0.45 * std::cbrt(random.uniform()) / norm(other));
      ASSERT_LE(model(step), model(other) + 1e-12);
    }
  }
}

// A step is best in its own ball if (H + shift I) p = -g, with H + shift I positive semidefinite.
TEST(TrustStep, IsOptimalForLargeIndefiniteHessiansOfAnyBandwidth) {
  constexpr std::size_t size = 43;
  Random random(4);
  Indices all(size);
  for (std::size_t i = 0; i < size; ++i) all[i] = i;
  for (std::size_t band = 1; band < size; ++band) {
    Matrix hessian = random_matrix(random, size, size);
    for (std::size_t i = 0; i < size; ++i) {
      for (std::size_t j = i + band + 1; j < size; ++j) hessian(i, j) = hessian(j, i) = 0;
    }
    hessian.symmetrize();
    const Vector slope = random_matrix(random, 1, size).values;
    const double radius = std::pow(10, random.uniform(-2, 3));
    TrustStep subproblem;
    subproblem.pose(hessian, slope, Vector(size, 1), all);
    const In step = subproblem.solve(radius);
    EXPECT_NEAR(norm(step), radius, 0.1 * radius);
    Vector residual(size);
    hessian.times(step, residual);
    move_along(residual, 1, slope, residual);
    const double shift = -dot(residual, step) / dot(step, step);
    move_along(residual, shift, step, residual);
    EXPECT_LT(norm(residual), 1e-8 * norm(slope));
    EXPECT_GE(shift + spectrum_of(hessian).values.front(), -1e-10);
  }
}

TEST(Curvature, GivesTheNewtonStepOrStopsAtTheRadius) {
  constexpr std::size_t size = 20;
  Random random(5);
  const Matrix hessian = random_definite(random, size);
  const Callbacks quadratic{.value_and_gradient = [&](In x, Out gradient) {
    hessian.times(x, gradient);
    return dot(x, gradient) / 2;
  }};
  const Box box;
  const auto objective = make_evaluator(quadratic, 1, box, Vector(size, 1));
  const Task task{*objective, box};
  const Point at = task.point_at(random_matrix(random, 1, size).values);
  const Curvature curvature(task, at, magnitudes(at.x));

  Curvature::Solution newton = curvature.minimize(at.gradient, {1e-9, 200});
  EXPECT_NEAR(newton.decrease, at.value, 1e-6 * at.value);
  const double radius = curvature.length(newton.step) / 2;
  move_along(at.x, 1, newton.step, newton.step);
  EXPECT_LT(norm(newton.step), 1e-3);
  const Vector bounded = curvature.minimize(at.gradient, {1e-9, 200, radius}).step;
  EXPECT_NEAR(curvature.length(bounded), radius, 1e-12 * radius);
}

// The least of (x - 3)^2 with x <= upper has the multiplier 2 * (3 - upper), or none.
TEST(Multiplier, ConvergesToTheTrueOneWhileItsWeightChanges) {
  for (const double upper : {1.0, 5.0}) {
    Multiplier term{.limits = {-infinity, upper}, .weight = 1, .shift = 4};
    double x = 0;
    for (int round = 0; round < 30; ++round) {
      x = std::min(3.0, (3 + term.weight * (upper - term.shift)) / (1 + term.weight));
      term.update(x, 1.2 * term.weight);
    }
    EXPECT_LT(term.miss(x), 1e-12);
    EXPECT_EQ(term.is_active(x), upper < 3);
    EXPECT_NEAR(term.estimate(x), std::max(0.0, 2 * (3 - upper)), 1e-9);
  }
}

// The textbook's two loops, over the last `kept` steps between points.
Vector two_loop_direction(const std::vector<Point>& points, std::size_t kept) {
  const std::size_t size = points[0].x.size();
  std::vector<std::pair<Vector, Vector>> pairs;
  for (std::size_t k = points.size() - 1; k > 0 && pairs.size() < kept; --k) {
    auto& [s, y] = pairs.emplace_back(Vector(size), Vector(size));
    subtract(points[k].x, points[k - 1].x, s);
    subtract(points[k].gradient, points[k - 1].gradient, y);
  }
  Vector q = points.back().gradient;
  Vector alphas;
  for (const auto& [s, y] : pairs) move_along(q, -alphas.emplace_back(dot(s, q) / dot(s, y)), y, q);
  multiply(q, dot(pairs[0].first, pairs[0].second) / dot(pairs[0].second, pairs[0].second));
  for (std::size_t k = pairs.size(); k-- > 0;) {
    const auto& [s, y] = pairs[k];
    move_along(q, alphas[k] - dot(y, q) / dot(s, y), s, q);
  }
  multiply(q, -1);
  return q;
}

TEST(Lbfgs, GivesTheDirectionOfTheTwoLoopRecursionOnEveryInstructionSet) {
  constexpr std::size_t size = 1037;
  for (int target = 0; target <= static_cast<int>(best_simd_target()); ++target) {
    use_simd_target(static_cast<SimdTarget>(target));
    Random random(3);
    const Box box;
    const auto unused = make_evaluator(Callbacks(), 1, box, {});
    const auto lbfgs = make_lbfgs({*unused, box}, size);
    std::vector<Point> points;
    Vector direction(size);
    for (int k = 0; k < 9; ++k) {
      Point point{random_matrix(random, 1, size).values};
      for (std::size_t i = 0; i < size; ++i) point.gradient.push_back((1.0 + i) * point.x[i]);
      if (k > 0) lbfgs->learn(points.back(), point);
      lbfgs->propose(points.emplace_back(point), direction);
    }
    const Vector expected = two_loop_direction(points, 5);
    subtract(direction, expected, direction);
    EXPECT_LT(norm(direction), 1e-12 * norm(expected));
  }
}

// Through more updates than variables, so that both forms of the inverse are used.
TEST(Bfgs, GivesTheDirectionOfTheTextbookUpdate) {
  for (const std::size_t size : {3, 21}) {
    Random random(6);
    const Matrix hessian = random_definite(random, size);
    const Box box;
    const auto unused = make_evaluator(Callbacks(), 1, box, {});
    const auto bfgs = traits_of(Method::bfgs).direction({*unused, box}, size);
    Matrix inverse = Matrix::identity(size);
    Point before;
    Vector direction(size), expected(size), s(size), y(size);
    for (int k = 0; k < 30; ++k) {
      Point point{random_matrix(random, 1, size).values, 0, Vector(size)};
      hessian.times(point.x, point.gradient);
      if (k > 0) {
        bfgs->learn(before, point);
        subtract(point.x, before.x, s);
        subtract(point.gradient, before.gradient, y);
        if (k == 1) multiply(inverse.values, dot(s, y) / dot(y, y));
        Matrix projection = Matrix::identity(size);
        projection.add_outer(-1 / dot(s, y), s, y);
        inverse = restricted(inverse, projection);
        inverse.add_outer(1 / dot(s, y), s, s);
      }
      bfgs->propose(before = point, direction);
      inverse.times(point.gradient, expected);
      move_along(direction, 1, expected, direction);
      ASSERT_LT(norm(direction), 1e-11 * norm(expected)) << size << " " << k;
    }
  }
}

}  // namespace
}  // namespace talweg::descent
