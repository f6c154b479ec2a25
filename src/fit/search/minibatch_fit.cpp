// A curve fitted by sgd, momentum, nesterov or adam, through the minimizers' driver.
#include "fit/search/minibatch_fit.hpp"

#include <utility>

#include "core/fail.hpp"
#include "expr/analysis.hpp"
#include "kernel/triangle.hpp"
#include "problem/curve/residuals.hpp"
#include "problem/objective/minibatches.hpp"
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

// Returns the fit's cost as a sum over the rows of a tape.
NodeId record_cost(const FitProblem& problem, Tape& tape) {
  Graph& graph = tape.graph;
  const NodeId row = weighted_row(*problem.prepared, graph).cost.node_in(graph);
  const NodeId cost = graph.sum(row, data_rows);
  return substitute(graph, {&cost, 1}, [&](NodeId id, const Node& leaf) {
    const bool is_held =
        leaf.op == Op::parameter && std::cmp_greater_equal(leaf.index, tape.variables);
    return is_held ? graph.constant(problem.slots[leaf.index]) : id;
  })[0];
}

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
  Tape tape = {prepared.graph, problem.lower.size(), problem.rows.columns, problem.rows.count};
  const std::unique_ptr rows = make_minibatches(tape, record_cost(problem, tape));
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
                             .minibatches = rows.get()};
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
