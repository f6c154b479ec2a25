// Sets up liblbfgs, Ceres's line searches, GSL and NLopt.
#include "minimizers.hpp"

#include <ceres/gradient_problem.h>
#include <ceres/gradient_problem_solver.h>
#include <glog/logging.h>
#include <gsl/gsl_multimin.h>
#include <lbfgs.h>

#include <algorithm>
#include <array>

namespace bench {
namespace {

constexpr int most_iterations = 20'000;

double call(void* function, const double* x, double* gradient) {
  return (*static_cast<const Smooth*>(function))(x, gradient);
}

void* erased(const Smooth& function) { return const_cast<Smooth*>(&function); }

double gsl_value(const gsl_vector* x, void* function) { return call(function, x->data, nullptr); }

}  // namespace

double by_liblbfgs(const Smooth& function, std::span<const double> start, double tolerance,
                   double l1) {
  const auto size = static_cast<int>(start.size());
  lbfgsfloatval_t* x = lbfgs_malloc(size);
  std::ranges::copy(start, x);
  lbfgs_parameter_t parameters;
  lbfgs_parameter_init(&parameters);
  parameters.epsilon = tolerance;
  if (l1 > 0) {
    parameters.orthantwise_c = l1;
    parameters.orthantwise_end = size - 1;
    parameters.linesearch = LBFGS_LINESEARCH_BACKTRACKING;
  }
  const auto evaluate = [](void* data, const double* at, double* gradient, int, double) {
    return call(data, at, gradient);
  };
  double objective = 0;
  lbfgs(size, x, &objective, evaluate, nullptr, erased(function), &parameters);
  lbfgs_free(x);
  return objective;
}

double by_ceres(const Smooth& function, std::vector<double> x, Direction direction,
                double tolerance) {
  struct Adapter final : ceres::FirstOrderFunction {
    Adapter(const Smooth& function, std::size_t size) : function(function), size(size) {}
    bool Evaluate(const double* at, double* cost, double* gradient) const override {
      *cost = function(at, gradient);
      return true;
    }
    [[nodiscard]] int NumParameters() const override { return static_cast<int>(size); }
    const Smooth& function;
    std::size_t size;
  };
  FLAGS_minloglevel = google::ERROR;
  ceres::GradientProblemSolver::Options options;
  options.line_search_direction_type =
      std::array{ceres::STEEPEST_DESCENT, ceres::NONLINEAR_CONJUGATE_GRADIENT, ceres::BFGS,
                 ceres::LBFGS}[static_cast<int>(direction)];
  options.nonlinear_conjugate_gradient_type = ceres::POLAK_RIBIERE;
  options.logging_type = ceres::SILENT;
  options.max_num_iterations = most_iterations;
  options.max_lbfgs_rank = 6;
  options.use_approximate_eigenvalue_bfgs_scaling = true;
  options.gradient_tolerance = tolerance;
  options.function_tolerance = options.parameter_tolerance = 1e-14;
  ceres::GradientProblemSolver::Summary summary;
  ceres::Solve(options, ceres::GradientProblem(new Adapter(function, x.size())), x.data(),
               &summary);
  return summary.final_cost;
}

double by_gsl(const Smooth& function, std::vector<double> x, Direction direction,
              double tolerance) {
  gsl_multimin_function_fdf adapter = {.f = gsl_value, .n = x.size(), .params = erased(function)};
  adapter.df = [](const gsl_vector* at, void* data, gsl_vector* gradient) {
    call(data, at->data, gradient->data);
  };
  adapter.fdf = [](const gsl_vector* at, void* data, double* value, gsl_vector* gradient) {
    *value = call(data, at->data, gradient->data);
  };
  const std::array types = {gsl_multimin_fdfminimizer_steepest_descent,
                            gsl_multimin_fdfminimizer_conjugate_pr,
                            gsl_multimin_fdfminimizer_vector_bfgs2};
  auto* solver = gsl_multimin_fdfminimizer_alloc(types.at(static_cast<int>(direction)), x.size());
  const gsl_vector_view start = gsl_vector_view_array(x.data(), x.size());
  gsl_multimin_fdfminimizer_set(solver, &adapter, &start.vector, 0.1, 0.1);
  for (int k = 0; k < most_iterations && gsl_multimin_fdfminimizer_iterate(solver) == 0; ++k) {
    if (gsl_multimin_test_gradient(solver->gradient, tolerance) == GSL_SUCCESS) break;
  }
  const double objective = solver->f;
  gsl_multimin_fdfminimizer_free(solver);
  return objective;
}

double by_gsl_simplex(const Smooth& function, std::vector<double> x, double tolerance) {
  gsl_multimin_function adapter = {gsl_value, x.size(), erased(function)};
  auto* solver = gsl_multimin_fminimizer_alloc(gsl_multimin_fminimizer_nmsimplex2, x.size());
  std::vector<double> sides(x.size(), 0.1);
  const gsl_vector_view start = gsl_vector_view_array(x.data(), x.size());
  const gsl_vector_view steps = gsl_vector_view_array(sides.data(), x.size());
  gsl_multimin_fminimizer_set(solver, &adapter, &start.vector, &steps.vector);
  for (int k = 0; k < most_iterations && gsl_multimin_fminimizer_iterate(solver) == 0; ++k) {
    if (solver->size < tolerance) break;
  }
  const double objective = solver->fval;
  gsl_multimin_fminimizer_free(solver);
  return objective;
}

double by_nlopt(const Smooth& function, std::vector<double>& x, nlopt_algorithm algorithm,
                double change, const Limits& limits) {
  const auto evaluate = [](unsigned, const double* at, double* gradient, void* data) {
    return call(data, at, gradient);
  };
  if (algorithm == NLOPT_GN_CRS2_LM) nlopt_srand(1);
  nlopt_opt solver = nlopt_create(algorithm, x.size());
  nlopt_set_min_objective(solver, evaluate, erased(function));
  if (!limits.lower.empty()) {
    nlopt_set_lower_bounds(solver, limits.lower.data());
    nlopt_set_upper_bounds(solver, limits.upper.data());
  }
  if (limits.constraint)
    nlopt_add_inequality_constraint(solver, evaluate, erased(limits.constraint), 1e-9);
  nlopt_set_population(solver, limits.population);
  nlopt_set_vector_storage(solver, 6);
  nlopt_set_ftol_abs(solver, change);
  nlopt_set_maxeval(solver, limits.budget > 0 ? limits.budget : 5 * most_iterations);
  double objective = 0;
  nlopt_optimize(solver, x.data(), &objective);
  nlopt_destroy(solver);
  return objective;
}

}  // namespace bench
