// The extended Rosenbrock function in 2, 1,000 and 100,000 variables, beside liblbfgs, Ceres and
// NLopt. The peers have a hand-written gradient, and stop at an objective of about 1e-14 a pair of
// variables; Talweg has the lambda and its defaults, and its time includes the verdict.
#include <ceres/gradient_problem.h>
#include <ceres/gradient_problem_solver.h>
#include <lbfgs.h>
#include <nlopt.h>

#include "harness.hpp"
#include "talweg/minimize.hpp"

namespace {

double banana(std::size_t size, const double* x, double* gradient) {
  double total = 0;
  for (std::size_t i = 0; i < size; i += 2) {
    const double across = x[i + 1] - x[i] * x[i];
    const double along = 1 - x[i];
    total += 100 * across * across + along * along;
    if (gradient == nullptr) continue;
    gradient[i] = -400 * across * x[i] - 2 * along;
    gradient[i + 1] = 200 * across;
  }
  return total;
}

double by_liblbfgs(const std::vector<double>& start) {
  const auto size = static_cast<int>(start.size());
  lbfgsfloatval_t* x = lbfgs_malloc(size);
  std::ranges::copy(start, x);
  lbfgs_parameter_t parameters;
  lbfgs_parameter_init(&parameters);
  parameters.epsilon = 1e-6;
  const auto evaluate = [](void*, const double* at, double* gradient, int count, double) {
    return banana(count, at, gradient);
  };
  double objective = 0;
  lbfgs(size, x, &objective, evaluate, nullptr, nullptr, &parameters);
  lbfgs_free(x);
  return objective;
}

struct CeresBanana final : ceres::FirstOrderFunction {
  explicit CeresBanana(std::size_t size) : size(size) {}
  bool Evaluate(const double* x, double* cost, double* gradient) const override {
    *cost = banana(size, x, gradient);
    return true;
  }
  [[nodiscard]] int NumParameters() const override { return static_cast<int>(size); }
  std::size_t size;
};

double by_ceres(std::vector<double> x) {
  ceres::GradientProblemSolver::Options options;
  options.logging_type = ceres::SILENT;
  options.max_num_iterations = 1000;
  options.max_lbfgs_rank = 6;
  options.use_approximate_eigenvalue_bfgs_scaling = true;
  options.gradient_tolerance = 1e-6;
  ceres::GradientProblemSolver::Summary summary;
  ceres::Solve(options, ceres::GradientProblem(new CeresBanana(x.size())), x.data(), &summary);
  return summary.final_cost;
}

double by_nlopt(std::vector<double> x) {
  nlopt_opt solver = nlopt_create(NLOPT_LD_LBFGS, x.size());
  const auto evaluate = [](unsigned count, const double* at, double* gradient, void*) {
    return banana(count, at, gradient);
  };
  nlopt_set_min_objective(solver, evaluate, nullptr);
  nlopt_set_vector_storage(solver, 6);
  nlopt_set_stopval(solver, 5e-15 * static_cast<double>(x.size()));
  double objective = 0;
  nlopt_optimize(solver, x.data(), &objective);
  nlopt_destroy(solver);
  return objective;
}

double verified(const talweg::MinimizeResult& result) {
  return result.converged() ? result.objective : talweg::infinity;
}

void run(std::size_t size) {
  std::vector<double> start(size, 1);
  for (std::size_t i = 0; i < size; i += 2) start[i] = -1.2;
  const auto traced = [](auto p) {
    const auto x = p.slice(0, p.size() / 2, 2);
    const auto y = p.slice(1, p.size() / 2, 2);
    return sum(100 * square(y - x * x) + square(1 - x));
  };
  const auto by_hand = [](std::span<const double> x, std::span<double> gradient) {
    return banana(x.size(), x.data(), gradient.data());
  };
  const talweg::MinimizeOptions options = {.start = start, .threads = 1};
  talweg::Problem prepared(traced, options);
  bench::compare(
      fmt::format("banana, {} variables", size),
      {{"Talweg, prepared", [&] { return verified(prepared.solve()); }},
       {"Talweg, from a lambda", [&] { return verified(talweg::minimize(traced, options)); }},
       {"Talweg, by callback", [&] { return verified(talweg::minimize(by_hand, options)); }},
       {"liblbfgs", [&] { return by_liblbfgs(start); }},
       {"Ceres", [&] { return by_ceres(start); }},
       {"NLopt", [&] { return by_nlopt(start); }}});
}

}  // namespace

int main() {  // NOLINT(bugprone-exception-escape)
  for (const std::size_t size : {2, 1000, 100'000}) run(size);
}
