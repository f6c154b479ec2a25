// Sets up Ceres, cminpack and GSL. Each stops when the objective changes by under the tolerance's
// share of itself.
#include "squares.hpp"

#include <ceres/cost_function.h>
#include <ceres/loss_function.h>
#include <ceres/problem.h>
#include <ceres/solver.h>
#include <cminpack.h>
#include <gsl/gsl_multifit_nlinear.h>

#include <array>
#include <numbers>
#include <numeric>
#include <utility>

namespace bench {
namespace {

template <class Evaluator>
struct Cost final : ceres::CostFunction {
  Cost(std::size_t rows, std::initializer_list<int> blocks, Evaluator evaluator)
      : evaluator(evaluator) {
    set_num_residuals(static_cast<int>(rows));
    *mutable_parameter_block_sizes() = blocks;
  }
  bool Evaluate(const double* const* p, double* residuals, double** jacobians) const override {
    evaluator(p, residuals, jacobians);
    return true;
  }
  Evaluator evaluator;
};

double solve(ceres::Problem& problem, double tolerance, ceres::Solver::Options options = {}) {
  if (!options.linear_solver_ordering) options.linear_solver_type = ceres::DENSE_NORMAL_CHOLESKY;
  options.function_tolerance = tolerance;
  options.max_num_iterations = 200;
  options.logging_type = ceres::SILENT;
  ceres::Solver::Summary summary;
  ceres::Solve(options, &problem, &summary);
  return 2 * summary.final_cost;
}

ceres::LossFunction* new_loss(talweg::Loss loss, double scale) {
  if (loss == talweg::Loss::huber) return new ceres::HuberLoss(scale);
  if (loss == talweg::Loss::soft_l1) return new ceres::SoftLOneLoss(scale);
  if (loss == talweg::Loss::cauchy) return new ceres::CauchyLoss(scale);
  if (loss == talweg::Loss::arctan) return new ceres::ArctanLoss(scale * scale);
  return new ceres::TukeyLoss(scale);
}

}  // namespace

double by_ceres(const Squares& squares, std::vector<double> p, std::span<const double> lower,
                std::span<const double> upper, double tolerance) {
  const Family& family = squares.family;
  const auto evaluate = [&](const double* const* at, double* residuals, double** jacobians) {
    family.residuals(squares, *at, residuals, jacobians ? *jacobians : nullptr, family.size, 1);
  };
  ceres::Problem problem;
  problem.AddResidualBlock(new Cost(squares.x.size(), {family.size}, evaluate), nullptr, p.data());
  for (int j = 0; j < std::ssize(lower); ++j) {
    problem.SetParameterLowerBound(p.data(), j, lower[j]);
    problem.SetParameterUpperBound(p.data(), j, upper[j]);
  }
  // Along an active bound it can crawl for minutes, long after NLopt has finished.
  ceres::Solver::Options options;
  if (!lower.empty()) options.max_solver_time_in_seconds = 1;
  return solve(problem, tolerance, options);
}

double by_ceres_loss(const Squares& squares, std::vector<double> p, double tolerance) {
  ceres::Problem problem;
  ceres::LossFunction* loss = new_loss(squares.loss, squares.scale);
  for (std::size_t row = 0; row < squares.x.size(); ++row) {
    const auto evaluate = [&, row](const double* const* at, double* residual, double** jacobians) {
      *residual =
          squares.family.at(squares.x[row], *at, jacobians ? *jacobians : nullptr) - squares.y[row];
    };
    problem.AddResidualBlock(new Cost(1, {squares.family.size}, evaluate), loss, p.data());
  }
  return solve(problem, tolerance);
}

double by_ceres_schur(const Squares& squares, std::size_t groups, std::span<const double> start,
                      double tolerance) {
  const std::size_t rows = squares.x.size() / groups;
  std::vector own(groups, std::array{start[0], start[2]});
  double shared = start[1];
  ceres::Problem problem;
  ceres::Solver::Options options;
  options.linear_solver_type = ceres::DENSE_SCHUR;
  options.linear_solver_ordering = std::make_shared<ceres::ParameterBlockOrdering>();
  options.linear_solver_ordering->AddElementToGroup(&shared, 1);
  for (std::size_t group = 0; group < groups; ++group) {
    const auto evaluate = [&, first = group * rows](const double* const* at, double* residuals,
                                                    double** jacobians) {
      const std::array p = {at[0][0], at[1][0], at[0][1]};
      double slopes[3];
      for (std::size_t k = 0; k < rows; ++k) {
        residuals[k] =
            squares.family.at(squares.x[first + k], p.data(), jacobians ? slopes : nullptr) -
            squares.y[first + k];
        if (jacobians == nullptr) continue;
        jacobians[0][2 * k] = slopes[0];
        jacobians[0][2 * k + 1] = slopes[2];
        jacobians[1][k] = slopes[1];
      }
    };
    problem.AddResidualBlock(new Cost(rows, {2, 1}, evaluate), nullptr, own[group].data(), &shared);
    options.linear_solver_ordering->AddElementToGroup(own[group].data(), 0);
  }
  return solve(problem, tolerance, options);
}

double by_minpack(const Squares& squares, std::vector<double> p, double tolerance) {
  const auto function = [](void* data, int, int, const double* at, double* residuals,
                           double* jacobian, int rows, int flag) {
    const auto& given = *static_cast<const Squares*>(data);
    given.family.residuals(given, at, flag == 1 ? residuals : nullptr,
                           flag == 2 ? jacobian : nullptr, 1, rows);
    return 0;
  };
  const int rows = static_cast<int>(squares.x.size());
  std::vector<double> residuals(rows);
  std::vector<double> jacobian(rows * p.size());
  std::vector<double> scratch(5 * p.size() + rows);
  std::vector<int> pivots(p.size());
  lmder1(function, const_cast<Squares*>(&squares), rows, squares.family.size, p.data(),
         residuals.data(), jacobian.data(), rows, tolerance, pivots.data(), scratch.data(),
         static_cast<int>(scratch.size()));
  return std::inner_product(residuals.begin(), residuals.end(), residuals.begin(), 0.0);
}

double by_gsl(const Squares& squares, std::vector<double> p, double tolerance) {
  gsl_multifit_nlinear_fdf function = {
      .n = squares.x.size(), .p = p.size(), .params = const_cast<Squares*>(&squares)};
  function.f = [](const gsl_vector* at, void* data, gsl_vector* residuals) {
    const auto& given = *static_cast<const Squares*>(data);
    given.family.residuals(given, at->data, residuals->data, nullptr, 0, 0);
    return 0;
  };
  function.df = [](const gsl_vector* at, void* data, gsl_matrix* jacobian) {
    const auto& given = *static_cast<const Squares*>(data);
    given.family.residuals(given, at->data, nullptr, jacobian->data, jacobian->tda, 1);
    return 0;
  };
  gsl_multifit_nlinear_parameters options = gsl_multifit_nlinear_default_parameters();
  options.solver = gsl_multifit_nlinear_solver_cholesky;
  auto* space =
      gsl_multifit_nlinear_alloc(gsl_multifit_nlinear_trust, &options, function.n, function.p);
  const gsl_vector_view start = gsl_vector_view_array(p.data(), p.size());
  gsl_multifit_nlinear_init(&start.vector, &function, space);
  const double* residuals = gsl_multifit_nlinear_residual(space)->data;
  const auto objective = [&] {
    return std::inner_product(residuals, residuals + function.n, residuals, 0.0);
  };
  double now = objective();
  for (int step = 0; step < 200 && gsl_multifit_nlinear_iterate(space) == 0; ++step) {
    const double before = std::exchange(now, objective());
    if (before - now < tolerance * now) break;
  }
  gsl_multifit_nlinear_free(space);
  return now;
}

}  // namespace bench
