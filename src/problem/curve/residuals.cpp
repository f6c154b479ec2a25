// The residuals of a model that has a graph.
#include "problem/curve/residuals.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "eval/evaluator.hpp"
#include "eval/precise.hpp"
#include "expr/analysis.hpp"
#include "kernel/triangle.hpp"
#include "problem/curve/curve_slopes.hpp"
#include "problem/curve/events.hpp"
#include "problem/curve/orthogonal.hpp"
#include "problem/noise/observed_curvature.hpp"

namespace talweg {
namespace {

class GraphResiduals : public squares::Residuals {
 public:
  GraphResiduals(const FitProblem& problem, const Program& program)
      : slots_(problem.slots),
        problem_(problem),
        prepared_(*problem.prepared),
        rows_(problem.rows),
        evaluator_(program, rows_.columns, rows_.count, problem.threads) {}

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
    if (kind != Fold::qr) return triangle.back();
    for (const double entry : triangle.last(point.size() + 1)) cost += entry * entry;
    return cost;
  }

  [[nodiscard]] bool folds_edges() const override { return true; }

  bool precise_gradient(std::span<const double> point, std::span<double> gradient) override {
    if (!can_run_precisely(prepared_.linearization)) return false;
    std::ranges::copy(point, slots_.begin());
    precise_products(prepared_.linearization, slots_, rows_.columns, rows_.count, gradient);
    return true;
  }

  [[nodiscard]] std::unique_ptr<Residuals> sample(std::size_t stride) final {
    if (!is_row_by_row(prepared_.graph, {&prepared_.curve, 1})) return {};
    std::vector<std::size_t> rows(rows_.count / stride);
    for (std::size_t k = 0; k < rows.size(); ++k) rows[k] = k * stride + stride / 2;
    auto view = std::make_unique<FitProblem>(view_of(problem_, rows));
    if (!view->is_squarable) return {};
    std::copy_n(slots_.begin(), view->slots.size(), view->slots.begin());
    std::unique_ptr<GraphResiduals> part = of_sample(*view);
    part->sampled_ = std::move(view);
    return part;
  }

 protected:
  [[nodiscard]] virtual std::unique_ptr<GraphResiduals> of_sample(const FitProblem& view) {
    return std::make_unique<GraphResiduals>(view, prepared_.linearization);
  }

  std::vector<double> slots_;

  // The columns of a linear model carry little more than the rounding of the data.
  [[nodiscard]] double resolution() const override {
    if (std::ranges::count(prepared_.linear, 0) > 0) return Residuals::resolution();
    return 1e-14 * (1 + std::sqrt(static_cast<double>(rows_.count)) / 100);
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
    if (std::exchange(to.fold, Fold::gram) != Fold::qr) return std::isfinite(to.folded.back());
    evaluator_.run(slots_, to);
    return std::isfinite(to.folded[packed(size, size)]);
  }

  const FitProblem& problem_;
  /// The problem, if it is a sample.
  std::unique_ptr<FitProblem> sampled_;
  const PreparedModel& prepared_;
  const Rows& rows_;
  Evaluator evaluator_;
};

// Reweighted least squares is safe far from the minimum, but only converges linearly. As the cost
// settles, each row's curvature is let down from its weight to the loss's own: Newton's method.
class NewtonResiduals final : public GraphResiduals {
 public:
  /// A sample shares the floor of the `whole`, and moves it only until that is first folded.
  explicit NewtonResiduals(const FitProblem& problem, NewtonResiduals* whole = nullptr)
      : GraphResiduals(problem, *problem.prepared->newton),
        whole_(whole),
        floor_(whole != nullptr ? whole->floor_ : own_floor_) {
    slots_.push_back(floor_);
  }

  double fold(std::span<const double> point, Fold kind, std::span<double> triangle) override {
    slots_.back() = floor_;
    const double cost = GraphResiduals::fold(point, kind, triangle);
    if (whole_ != nullptr && whole_->lowest_ < infinity) return cost;
    const double gain = (lowest_ - cost) / cost;
    if (gain >= 0 && lowest_ < infinity)
      floor_ = std::clamp(gain, std::max(floor_ / 30, 1e-3), 1.0);
    if (gain < -1e-6 || std::isnan(cost)) floor_ = std::min(4 * floor_, 1.0);
    lowest_ = std::fmin(lowest_, cost);
    return cost;
  }

 private:
  [[nodiscard]] std::unique_ptr<GraphResiduals> of_sample(const FitProblem& view) override {
    return std::make_unique<NewtonResiduals>(view, this);
  }

  const NewtonResiduals* whole_;
  double own_floor_ = 1;
  double& floor_;
  double lowest_ = infinity;
};

}  // namespace

std::unique_ptr<squares::Residuals> make_residuals(const FitProblem& problem) {
  if (problem.remote) return problem.remote();
  if (problem.is_unbinned()) return make_event_residuals(problem);
  if (problem.is_correlated()) return make_correlated_residuals(problem);
  if (problem.noise().sigma_x) return make_orthogonal_residuals(problem);
  if (problem.prepared->callback) return make_callback_residuals(problem);
  return std::make_unique<GraphResiduals>(problem, problem.prepared->linearization);
}

std::unique_ptr<squares::Residuals> make_quickest_residuals(const FitProblem& problem) {
  if (problem.is_unbinned()) return with_learnt_curvature(make_residuals(problem));
  if (problem.prepared->newton && !problem.remote)
    return std::make_unique<NewtonResiduals>(problem);
  return make_residuals(problem);
}

std::unique_ptr<squares::Residuals> make_error_residuals(const FitProblem& problem) {
  return problem.is_unbinned() ? with_observed_curvature(make_residuals(problem))
                               : make_residuals(problem);
}

}  // namespace talweg
