// Solving a system: with a dense linear model while that is cheap, or else a sparse one.
#include "solve/sparse/system.hpp"

#include <algorithm>
#include <cmath>

#include "solve/sparse/sparse_model.hpp"
#include "solve/squares/solve.hpp"
#include "solve/squares/stored_table.hpp"

namespace talweg::sparse {
namespace {

// A system as an evaluator of either kind.
template <class Base>
class Tracked : public Base {
 public:
  explicit Tracked(Tracker& tracker) : tracker_(tracker) {}

  double cost(In point) override { return tracker_.move_to(point); }
  void expect_noise(double deviation) override { tracker_.expect_noise(deviation); }

  // A tight limit on evaluations, or one on a step's progress, is meant for steps on whole
  // Jacobians.
  [[nodiscard]] std::size_t calls_in_fold() const override {
    const Options& options = tracker_.options;
    const std::size_t ample = 100 * options.lower.size();
    if (options.max_evaluations.value_or(ample) < ample || options.least_progress > 0) return 0;
    if (tracker_.system.exact()) return 0;
    return tracker_.system.calls_in_jacobian + 1;
  }

  [[nodiscard]] double resolution() const override {
    return tracker_.system.exact() ? Base::resolution() : squares::resolution_of_differences;
  }

 protected:
  Tracker& tracker_;
};

class SparseCost final : public Tracked<squares::CostFunction> {
 public:
  using Tracked::Tracked;

  std::unique_ptr<squares::LinearModel> make_model(std::size_t /*size*/) override {
    return make_sparse_model(tracker_, factor_, resolution());
  }
  [[nodiscard]] bool has_cheap_cost() const override { return true; }

 private:
  SharedFactor factor_;
};

class StoredResiduals final : public Tracked<squares::Residuals> {
 public:
  explicit StoredResiduals(Tracker& tracker)
      : Tracked(tracker), table_(tracker.system.rows, tracker.here().x.size()) {}

  double fold(In point, Fold kind, Out triangle) override {
    const double cost = tracker_.move_to(point);
    if (std::isnan(cost)) return cost;
    tracker_.jacobian(kind == Fold::qr).write_dense(table_.entries());
    std::ranges::copy(tracker_.here().residuals, table_.column(point.size()).begin());
    for (std::size_t k = 0; k <= point.size() && weighted(); ++k) {
      const Out column = table_.column(k);
      std::ranges::transform(column, tracker_.weights(), column.begin(), std::multiplies());
    }
    table_.fold(point, kind, triangle);
    return cost;
  }

  double fold_by_secant(In point, Fold kind, Out triangle) override {
    if (weighted()) return unknown;
    const double cost = tracker_.move_to(point);
    table_.move_by_secant(point, tracker_.here().residuals);
    table_.fold(point, kind, triangle);
    return cost;
  }

 private:
  [[nodiscard]] bool weighted() const {
    return tracker_.options.loss != Loss::squares || tracker_.options.own_loss;
  }

  squares::StoredTable table_;
};

bool suits_dense_model(const Jacobian& jacobian) {
  constexpr std::size_t most_dense_columns = 2000;
  constexpr std::size_t most_filled_columns = 128;
  constexpr std::size_t most_filled_entries = 4'000'000;
  if (jacobian.form == Jacobian::Form::dense) return jacobian.columns <= most_dense_columns;
  return jacobian.columns <= most_filled_columns &&
         jacobian.rows * jacobian.columns <= most_filled_entries;
}

squares::Solution solve_tracked(Tracker& tracker, In start) {
  const Options& options = tracker.options;
  const std::vector<char> linear(start.size());
  const auto problem_of = [&](squares::CostFunction& cost) {
    return squares::Problem{cost,   tracker.system.rows,   options.lower, options.upper,
                            linear, tracker.data_squared()};
  };
  if (suits_dense_model(tracker.jacobian())) {
    StoredResiduals residuals(tracker);
    return squares::solve(problem_of(residuals), start, {.tolerance = options.tolerance});
  }
  // This model's test for a saddle takes in the null directions, so no second run need explore
  // them.
  constexpr std::size_t most_iterations = 2000;
  SparseCost cost(tracker);
  return squares::solve_once(problem_of(cost), start, {options.tolerance, most_iterations});
}

std::vector<double> inverse_of(const squares::Determination& found, std::size_t size) {
  if (found.rank < size || found.whitening.empty()) return {};
  std::vector<double> inverse(size * size);
  for (std::size_t first = 0; first < size * size; first += size) {
    const double* column = &found.whitening[first];
    for (std::size_t i = 0; i < size; ++i) {
      for (std::size_t j = 0; j < size; ++j) inverse[i * size + j] += column[i] * column[j];
    }
  }
  return inverse;
}

}  // namespace

Outcome solve(const System& system, In start, const Options& options) {
  constexpr std::size_t largest_inverse = 300;
  Tracker tracker(system, start, options);
  Outcome outcome;
  if (std::isnan(tracker.here().cost)) return {tracker.here()};
  squares::Solution solution;
  try {
    solution = solve_tracked(tracker, start);
    outcome.status = solution.status;
    tracker.move_to(solution.point);
    tracker.try_zeros();
    // The last steps are too small to change the cost, so the callback has not seen them.
    if (options.callback && tracker.here().x != tracker.best().x) options.callback(tracker.here());
  } catch (const Stop& stop) {
    if (solution.point.empty() || stop.status == Status::interrupted) outcome.status = stop.status;
    tracker.move_to(std::vector(tracker.best().x));
  }
  tracker.take_jacobian(false, outcome.jacobian);
  static_cast<Progress&>(outcome) = tracker.here();
  if (start.size() <= largest_inverse)
    outcome.inverse = inverse_of(solution.determination, start.size());
  for (std::size_t i = 0; i < start.size() && !solution.determination.complete(); ++i) {
    if (!solution.determination.determines_parameter(i)) outcome.undetermined.push_back(i);
  }
  return outcome;
}

}  // namespace talweg::sparse
