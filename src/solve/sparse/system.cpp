// Solving a system: densely while that is cheap, for the sake of the full verdict, or else
// iteratively.
#include "solve/sparse/system.hpp"

#include <algorithm>
#include <cmath>

#include "solve/sparse/iterative.hpp"
#include "solve/squares/solve.hpp"
#include "solve/squares/stored_table.hpp"

namespace talweg::sparse {
namespace {

class StoredResiduals final : public squares::Residuals {
 public:
  explicit StoredResiduals(Tracker& tracker)
      : tracker_(tracker), table_(tracker.system.rows, tracker.here().x.size()) {}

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

  // A tight limit on evaluations, or one on a step's progress, is meant for steps on whole
  // Jacobians.
  [[nodiscard]] std::size_t calls_in_fold() const override {
    const Options& options = tracker_.options;
    const std::size_t ample = 100 * options.lower.size();
    if (options.max_evaluations.value_or(ample) < ample || options.least_progress > 0) return 0;
    if (tracker_.system.exact()) return 0;
    return tracker_.system.calls_in_jacobian + 1;
  }

  double cost(In point) override { return tracker_.move_to(point); }

  double fold_by_secant(In point, Fold kind, Out triangle) override {
    if (weighted()) return unknown;
    const double cost = tracker_.move_to(point);
    table_.move_by_secant(point, tracker_.here().residuals);
    table_.fold(point, kind, triangle);
    return cost;
  }

  void expect_noise(double deviation) override { tracker_.expect_noise(deviation); }

  [[nodiscard]] double resolution() const override {
    return tracker_.system.exact() ? Residuals::resolution() : 1e-8;
  }

 private:
  [[nodiscard]] bool weighted() const {
    return tracker_.options.loss != Loss::squares || tracker_.options.own_loss;
  }

  Tracker& tracker_;
  squares::StoredTable table_;
};

bool suits_dense_solver(const Jacobian& jacobian) {
  if (jacobian.form == Jacobian::Form::dense) return jacobian.columns <= 2000;
  return jacobian.columns <= 128 && jacobian.rows * jacobian.columns <= 4'000'000;
}

squares::Solution solve_densely(Tracker& tracker, const squares::Settings& settings) {
  const std::vector<double> start = tracker.here().x;
  const std::vector<char> linear(start.size());
  StoredResiduals residuals(tracker);
  return squares::solve({.residuals = residuals,
                         .rows = tracker.system.rows,
                         .lower = tracker.options.lower,
                         .upper = tracker.options.upper,
                         .linear = linear,
                         .data_squared = tracker.data_squared()},
                        start, settings);
}

std::vector<double> inverse_of(const squares::Determination& found, std::size_t size) {
  if (found.rank < size) return {};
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
    const squares::Settings settings = {.tolerance = options.tolerance};
    solution = suits_dense_solver(tracker.jacobian()) ? solve_densely(tracker, settings)
                                                      : solve_iteratively(tracker, settings);
    outcome.status = solution.status;
    tracker.move_to(solution.point);
    tracker.try_zeros();
    // The last steps are too small to change the cost, so the callback has not seen them.
    if (options.callback && tracker.here().x != tracker.best().x) options.callback(tracker.here());
  } catch (const Stop& stop) {
    if (solution.point.empty() || stop.status == Status::interrupted) outcome.status = stop.status;
    tracker.move_to(std::vector(tracker.best().x));
  }
  outcome.jacobian = tracker.jacobian();
  static_cast<Progress&>(outcome) = tracker.here();
  if (start.size() <= largest_inverse)
    outcome.inverse = inverse_of(solution.determination, start.size());
  return outcome;
}

}  // namespace talweg::sparse
