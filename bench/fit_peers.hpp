// Ceres, its TinySolver, cminpack and GSL, each with hand-written derivatives. Each stops when the
// objective changes by under 1e-8 of itself, which is looser than Talweg's default, and none is
// asked for standard errors.
#pragma once

#include <ceres/ceres.h>
#include <ceres/tiny_solver.h>
#include <cminpack.h>
#include <gsl/gsl_multifit_nlinear.h>

#include <numeric>

#include "curves.hpp"

namespace bench {

inline constexpr double peer_tolerance = 1e-8;

/// Derivative (i, j) goes to jacobian[i·row_step + j·column_step]. Either output may be null.
template <class Model>
void residuals_of(const Workload& work, const double* p, double* residuals, double* jacobian,
                  std::size_t row_step, std::size_t column_step) {
  double slope[Model::size];
  for (std::size_t row = 0; row < work.x.size(); ++row) {
    const double weight = work.sigma.empty() ? 1 : 1 / work.sigma[row];
    // NOLINTBEGIN(misc-redundant-expression): the template arguments differ.
    const double value = jacobian != nullptr ? Model::template at<true>(work.x[row], p, slope)
                                             : Model::template at<false>(work.x[row], p, slope);
    // NOLINTEND(misc-redundant-expression)
    if (residuals != nullptr) residuals[row] = (value - work.y[row]) * weight;
    for (int j = 0; jacobian != nullptr && j < Model::size; ++j)
      jacobian[row * row_step + j * column_step] = slope[j] * weight;
  }
}

template <class Model>
double tiny_solver(const Workload& work) {
  struct Function {
    using Scalar [[maybe_unused]] = double;
    enum { NUM_RESIDUALS = Eigen::Dynamic, NUM_PARAMETERS = Model::size };
    const Workload& work;
    [[nodiscard]] int NumResiduals() const { return static_cast<int>(work.x.size()); }
    bool operator()(const double* p, double* residuals, double* jacobian) const {
      residuals_of<Model>(work, p, residuals, jacobian, 1, work.x.size());
      return true;
    }
  };
  Eigen::Matrix<double, Model::size, 1> point(work.start.data());
  ceres::TinySolver<Function> solver;
  // Its tolerance on the objective is absolute, so it is scaled by the objective that is expected.
  solver.options.function_tolerance = peer_tolerance * work.expected_objective;
  solver.options.max_num_iterations = 200;
  return 2 * solver.Solve(Function{work}, &point).final_cost;
}

template <class Model>
double ceres_solver(const Workload& work) {
  struct Cost final : ceres::CostFunction {
    explicit Cost(const Workload& work) : work(work) {
      set_num_residuals(static_cast<int>(work.x.size()));
      mutable_parameter_block_sizes()->push_back(Model::size);
    }
    bool Evaluate(const double* const* p, double* residuals, double** jacobians) const override {
      residuals_of<Model>(work, p[0], residuals, jacobians != nullptr ? jacobians[0] : nullptr,
                          Model::size, 1);
      return true;
    }
    const Workload& work;
  };
  // A robust loss applies to a block, so each row must be one.
  struct RowCost final : ceres::SizedCostFunction<1, Model::size> {
    RowCost(double x, double y) : x(x), y(y) {}
    bool Evaluate(const double* const* p, double* residual, double** jacobians) const override {
      double unused[Model::size];
      *residual = (jacobians != nullptr ? Model::template at<true>(x, p[0], jacobians[0])
                                        : Model::template at<false>(x, p[0], unused)) -
                  y;
      return true;
    }
    double x;
    double y;
  };
  std::vector<double> point = work.start;
  ceres::Problem problem;
  if (work.loss_scale > 0) {
    auto* loss = new ceres::CauchyLoss(work.loss_scale);
    for (std::size_t row = 0; row < work.x.size(); ++row)
      problem.AddResidualBlock(new RowCost(work.x[row], work.y[row]), loss, point.data());
  } else {
    problem.AddResidualBlock(new Cost(work), nullptr, point.data());
  }
  for (int j = 0; j < work.bounded; ++j) problem.SetParameterLowerBound(point.data(), j, 0);
  ceres::Solver::Options options;
  options.linear_solver_type = ceres::DENSE_NORMAL_CHOLESKY;
  options.function_tolerance = peer_tolerance;
  options.max_num_iterations = 200;
  options.logging_type = ceres::SILENT;
  ceres::Solver::Summary summary;
  ceres::Solve(options, &problem, &summary);
  return 2 * summary.final_cost;
}

template <class Model>
double minpack(const Workload& work) {
  const auto function = [](void* data, int, int, const double* p, double* residuals,
                           double* jacobian, int rows, int flag) {
    residuals_of<Model>(*static_cast<const Workload*>(data), p, flag == 1 ? residuals : nullptr,
                        flag == 2 ? jacobian : nullptr, 1, rows);
    return 0;
  };
  const int rows = static_cast<int>(work.x.size());
  std::vector<double> point = work.start;
  std::vector<double> residuals(rows);
  std::vector<double> jacobian(work.x.size() * Model::size);
  std::vector<double> scratch(5 * Model::size + rows);
  std::vector<int> pivots(Model::size);
  lmder1(function, const_cast<Workload*>(&work), rows, Model::size, point.data(), residuals.data(),
         jacobian.data(), rows, peer_tolerance, pivots.data(), scratch.data(),
         static_cast<int>(scratch.size()));
  return std::inner_product(residuals.begin(), residuals.end(), residuals.begin(), 0.0);
}

template <class Model>
double gsl_solver(const Workload& work) {
  gsl_multifit_nlinear_fdf function = {};
  function.f = [](const gsl_vector* p, void* data, gsl_vector* residuals) {
    residuals_of<Model>(*static_cast<const Workload*>(data), p->data, residuals->data, nullptr, 0,
                        0);
    return 0;
  };
  function.df = [](const gsl_vector* p, void* data, gsl_matrix* jacobian) {
    residuals_of<Model>(*static_cast<const Workload*>(data), p->data, nullptr, jacobian->data,
                        jacobian->tda, 1);
    return 0;
  };
  function.n = work.x.size();
  function.p = Model::size;
  function.params = const_cast<Workload*>(&work);
  gsl_multifit_nlinear_parameters options = gsl_multifit_nlinear_default_parameters();
  options.solver = gsl_multifit_nlinear_solver_cholesky;
  auto* space =
      gsl_multifit_nlinear_alloc(gsl_multifit_nlinear_trust, &options, function.n, function.p);
  const gsl_vector_const_view start = gsl_vector_const_view_array(work.start.data(), Model::size);
  gsl_multifit_nlinear_init(&start.vector, &function, space);
  const double* residuals = gsl_multifit_nlinear_residual(space)->data;
  const auto objective = [&] {
    return std::inner_product(residuals, residuals + function.n, residuals, 0.0);
  };
  double now = objective();
  for (int iteration = 0; iteration < 200 && gsl_multifit_nlinear_iterate(space) == 0;
       ++iteration) {
    const double before = std::exchange(now, objective());
    if (before - now < peer_tolerance * now) break;
  }
  gsl_multifit_nlinear_free(space);
  return now;
}

}  // namespace bench
