// The residuals of a model that has a graph.
#include "fit/residuals.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "eval/evaluator.hpp"
#include "eval/precise.hpp"
#include "expr/analysis.hpp"
#include "kernel/triangle.hpp"

namespace talweg {
namespace {

class GraphResiduals final : public squares::Residuals {
 public:
  explicit GraphResiduals(const FitProblem& problem)
      : prepared_(*problem.prepared),
        rows_(problem.rows),
        slots_(problem.slots),
        evaluator_(prepared_.linearization, rows_.columns, rows_.count, problem.threads) {}

  double fold(std::span<const double> point, Fold kind, std::span<double> triangle) override {
    std::ranges::copy(point, slots_.begin());
    double cost = 0;
    Destinations to = {
        .values = {&cost, prepared_.linearization.values.size()}, .folded = triangle, .fold = kind};
    evaluator_.run(slots_, to);
    if (!has_finite_diagonal(point.size(), triangle) && has_finite_cost(point.size(), to)) {
      // The model is finite but a derivative is not: perhaps 0·∞, as at a dose of zero.
      to.zero_wins = true;
      evaluator_.run(slots_, to);
    }
    if (!to.values.empty()) return cost;
    if (kind == Fold::gram) return triangle.back();
    for (const double entry : triangle.last(point.size() + 1)) cost += entry * entry;
    return cost;
  }

  bool precise_gradient(std::span<const double> point, std::span<double> gradient) override {
    const std::vector<NodeId>& columns = prepared_.folded;
    if (prepared_.loss != Loss::squares || !is_row_by_row(prepared_.graph, columns)) return false;
    std::ranges::copy(point, slots_.begin());
    PreciseEvaluator precise(prepared_.graph, columns, slots_);
    std::vector<long double> sums(columns.size());
    for (std::size_t row = 0; row < rows_.count; ++row) {
      precise.move_to_row(rows_.columns, row);
      for (std::size_t k = 0; k < columns.size(); ++k)
        sums[k] += precise[columns[k]] * precise[columns.back()];
    }
    std::ranges::copy(sums, gradient.begin());
    return true;
  }

 private:
  static bool has_finite_diagonal(std::size_t size, std::span<const double> triangle) {
    double total = 0;
    for (std::size_t i = 0; i <= size; ++i) total += triangle[packed(i, i)];
    return std::isfinite(total);
  }

  // A QR factor spreads NaN from J into the residuals' column, and a Gram matrix does not.
  bool has_finite_cost(std::size_t size, Destinations to) {
    if (!to.values.empty()) return std::isfinite(to.values[0]);
    if (std::exchange(to.fold, Fold::gram) == Fold::gram) return std::isfinite(to.folded.back());
    evaluator_.run(slots_, to);
    return std::isfinite(to.folded[packed(size, size)]);
  }

  const PreparedModel& prepared_;
  const Rows& rows_;
  std::vector<double> slots_;
  Evaluator evaluator_;
};

}  // namespace

std::unique_ptr<squares::Residuals> make_residuals(const FitProblem& problem) {
  if (problem.prepared->callback) return make_callback_residuals(problem);
  return std::make_unique<GraphResiduals>(problem);
}

}  // namespace talweg
