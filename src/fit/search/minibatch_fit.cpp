// A curve fitted by sgd, momentum, nesterov or adam, through the minimizers' driver.
#include "fit/search/minibatch_fit.hpp"

#include <map>

#include "core/fail.hpp"
#include "expr/analysis.hpp"
#include "kernel/triangle.hpp"
#include "problem/curve/residuals.hpp"
#include "solve/local/local.hpp"
#include "solve/squares/solve.hpp"
#include "start/starts.hpp"

namespace talweg {
namespace {

// A fit's cost as a function to minimize, with Gauss and Newton's Hessian.
class FitCost final : public descent::Evaluator {
 public:
  explicit FitCost(const FitProblem& problem)
      : residuals_(make_residuals(problem)), triangle_(triangle_size(problem.lower.size() + 1)) {}

  double value(linalg::In x) override {
    ++counts.values;
    return residuals_->fold(x, Fold::gram, triangle_);
  }

  double gradient(linalg::In x, linalg::Out gradient) override {
    const double cost = value(x);
    for (std::size_t i = 0; i < x.size(); ++i) gradient[i] = 2 * triangle_[packed(i, x.size())];
    return cost;
  }

  void hessian(linalg::In x, linalg::Matrix& hessian) override {
    value(x);
    for (std::size_t j = 0; j < x.size(); ++j) {
      for (std::size_t i = 0; i <= j; ++i)
        hessian(i, j) = hessian(j, i) = 2 * triangle_[packed(i, j)];
    }
  }

  void hessian_times(linalg::In x, linalg::In /*gradient*/, linalg::In direction,
                     linalg::Out product) override {
    linalg::Matrix whole(x.size(), x.size());
    hessian(x, whole);
    whole.times(direction, product);
  }

  [[nodiscard]] squares::Residuals& residuals() { return *residuals_; }

 private:
  std::unique_ptr<squares::Residuals> residuals_;
  linalg::Vector triangle_;
};

class FitBatches final : public descent::Minibatches {
 public:
  explicit FitBatches(const FitProblem& whole) : whole_(whole) {}

  [[nodiscard]] std::size_t rows() const override { return whole_.rows.count; }

  // A view is made for each size of batch, and after that only its copies of the columns change.
  void select(std::span<const std::size_t> rows) override {
    selected_ = &by_size_.try_emplace(rows.size(), whole_, rows).first->second;
    Rows& batch = selected_->problem.rows;
    for (std::vector<double>& copy : batch.storage) {
      const auto column = std::ranges::find(batch.columns, copy.data()) - batch.columns.begin();
      for (std::size_t k = 0; k < rows.size(); ++k) copy[k] = whole_.rows.columns[column][rows[k]];
    }
  }

  void gradient(linalg::In x, linalg::Out gradient) override {
    selected_->cost.gradient(x, gradient);
    linalg::multiply(
        gradient, static_cast<double>(rows()) / static_cast<double>(selected_->problem.rows.count));
  }

 private:
  struct Batch {
    Batch(const FitProblem& whole, std::span<const std::size_t> rows)
        : problem(view_of(whole, rows)), cost(problem) {}

    FitProblem problem;
    FitCost cost;
  };

  const FitProblem& whole_;
  std::map<std::size_t, Batch> by_size_;
  Batch* selected_ = nullptr;
};

std::vector<double> minibatch_start(const FitProblem& problem, std::uint64_t seed) {
  std::vector<double> point(problem.start().begin(), problem.start().end());
  bool searches = false;
  for (std::size_t i = 0; i < point.size(); ++i)
    searches = searches || (std::isnan(point[i]) && problem.prepared->linear[i] == 0);
  if (searches) {
    if (problem.noise().loss != Loss::squares)
      fail(
          "with minibatches and a loss other than squares, each nonlinear parameter needs a start");
    const auto found = start::find_starts(problem, {.given = problem.start(), .seed = seed});
    if (!found.empty()) return found[0];
  }
  for (std::size_t i = 0; i < point.size(); ++i) {
    if (std::isnan(point[i])) point[i] = problem.prepared->linear[i] != 0 ? 0 : 1;
    point[i] = std::clamp(point[i], problem.lower[i], problem.upper[i]);
  }
  return point;
}

}  // namespace

Found find_by_minibatches(const FitProblem& problem, const FitOptions& options) {
  constexpr std::size_t most_epochs = 10'000;
  constexpr std::size_t most_fixed_epochs = 100;
  const PreparedModel& prepared = *problem.prepared;
  if (!prepared.noise.is_per_row() || prepared.noise.follows_fit)
    fail(
        "minibatch methods take no errors in x, covariance, events, or noise that follows the fit");
  if (prepared.callback || !is_row_by_row(prepared.graph, prepared.folded))
    fail("minibatches need a formula whose rows are independent, without cumsum or convolve");
  FitCost cost(problem);
  FitBatches rows(problem);
  std::vector<Interval> sides;
  sides.reserve(problem.lower.size());
  for (std::size_t i = 0; i < problem.lower.size(); ++i)
    sides.push_back({problem.lower[i], problem.upper[i]});
  const descent::Box box(sides);
  descent::Settings settings{.method = method_named(options.method),
                             .named = true,
                             .step = options.step,

                             .tolerance = options.tolerance.value_or(1e-6),
                             .seed = options.seed,
                             .minibatches = &rows};
  settings.batch_size = options.batch_size.value_or(settings.batch_size);
  settings.max_iterations = options.epochs.value_or(
      options.max_iterations.value_or(options.step ? most_fixed_epochs : most_epochs));
  descent::Progress progress;
  descent::Outcome outcome =
      descent::minimize_locally({cost, box, {.squares = true, .floor = 0}},
                                minibatch_start(problem, options.seed), settings, progress);

  squares::Solution solution{
      .status = outcome.status, .point = std::move(outcome.point.x), .cost = outcome.point.value};
  // The verdict on a fit, and its errors, come from the least-squares solver; it moves only the
  // last digits.
  if (outcome.converged() || outcome.status == Status::flat)
    solution = squares::solve_once(problem.with(cost.residuals()), solution.point, {});
  solution.iterations = progress.iterations();
  solution.evaluations += cost.counts.values;
  return {std::move(solution)};
}

}  // namespace talweg
