// A multistart search for the parameters of differential equations. Draws come from dimensional
// analysis. They descend in logarithms, where rates keep their signs, and often on a short span of
// time first, which has none of the false minima of an oscillation that has drifted out of step.
#include "start/trajectories.hpp"

#include <algorithm>
#include <cmath>

#include "core/interrupt.hpp"
#include "core/order.hpp"
#include "kernel/triangle.hpp"
#include "ode/integrator.hpp"
#include "problem/curve/joint.hpp"
#include "problem/curve/residuals.hpp"
#include "solve/squares/solve.hpp"
#include "start/magnitudes.hpp"
#include "start/minima.hpp"
#include "start/structure.hpp"
#include "start/trials.hpp"

namespace talweg::start {
namespace {

// The residuals in coordinates u that are 0 at a drawn point p₀. A parameter that keeps its sign is
// p₀·exp(u), and any other is p₀ + unit·sinh(u).
class RelativeResiduals final : public squares::Residuals {
 public:
  RelativeResiduals(const FitProblem& rows, const DrawnPoint& origin)
      : inner_(make_residuals(rows)), origin_(origin) {}

  [[nodiscard]] std::vector<double> point_at(std::span<const double> u) const {
    std::vector<double> point = origin_.point;
    for (std::size_t k = 0; k < point.size(); ++k) {
      const double unit = origin_.units[k];
      point[k] = unit == 0 ? point[k] * std::exp(u[k]) : point[k] + unit * std::sinh(u[k]);
    }
    return point;
  }

  [[nodiscard]] double coordinate(std::size_t k, double value) const {
    const double from = origin_.point[k];
    return origin_.units[k] == 0 ? std::log(std::max(value / from, 0.0))
                                 : std::asinh((value - from) / origin_.units[k]);
  }

  // Damping that follows the columns' norms sends a parameter with little effect far away, to where
  // it has none. This much more curvature keeps each step within about 1/(2·√restraint).
  double fold(std::span<const double> u, Fold kind, std::span<double> triangle) override {
    constexpr double restraint = 0.03;
    const std::vector<double> point = point_at(u);
    const double cost = inner_->fold(point, kind, triangle);
    for (std::size_t k = 0; k < point.size(); ++k) {
      const double slope = origin_.units[k] == 0 ? point[k] : origin_.units[k] * std::cosh(u[k]);
      for (std::size_t i = 0; i <= k; ++i) triangle[packed(i, k)] *= slope;
      if (kind == Fold::qr) continue;
      for (std::size_t j = k; j <= point.size(); ++j) triangle[packed(k, j)] *= slope;
      triangle[packed(k, k)] += restraint * cost;
    }
    return cost;
  }

 private:
  std::unique_ptr<squares::Residuals> inner_;
  const DrawnPoint& origin_;
};

// At most a few hundred rows, in order of time, under a loose tolerance.
FitProblem trial_sample(const FitProblem& problem) {
  const std::size_t wanted = std::max<std::size_t>(600, 20 * problem.lower.size());
  const std::span<const double> times = problem.rows.column(problem.prepared->predictors[0].column);
  std::vector<std::size_t> rows =
      Random(0).stratified(std::min(wanted, times.size()), times.size());
  sort_places(rows, times);
  FitProblem sample = view_of(problem, rows);
  sample.slots[problem.prepared->dynamics->tolerance_slot] = ode::trial_tolerance;
  sample.threads = 1;
  return sample;
}

class TrajectorySearch {
 public:
  TrajectorySearch(const FitProblem& problem, const SearchSettings& settings)
      : settings_(settings),
        sample_(trial_sample(problem)),
        magnitudes_(sample_),
        random_(settings.seed),
        first_work_(ode::work_of_thread()) {}

  std::vector<std::vector<double>> run() {
    for (std::size_t round = 0; !may_stop(round); ++round) record(attempt(round));
    std::vector<std::vector<double>> starts;
    for (Candidate& minimum : std::span(minima_).first(std::min(minima_.size(), most_minima)))
      starts.push_back(std::move(minimum.point));
    return starts;
  }

 private:
  // The cost that the errors of a loose integration can make up.
  [[nodiscard]] double floor() const {
    return std::pow(10 * ode::trial_tolerance, 2) * sample_.data_squared;
  }

  [[nodiscard]] bool is_lower(double cost, double other) const {
    constexpr double same_minimum = 2e-3;
    return cost * (1 + same_minimum) + floor() < other;
  }

  bool may_stop(std::size_t rounds) {
    constexpr std::size_t most_rounds = 150;
    // Some seconds; see work_of_thread.
    constexpr double most_work = 2e8;
    const std::size_t effort = settings_.effort;
    if (rounds >= most_rounds * effort || (rounds > 0 && interrupted()) ||
        ode::work_of_thread() - first_work_ > most_work * static_cast<double>(effort))
      return true;
    if (minima_.empty() || agreeing_ < 3 * effort)
      return !minima_.empty() && minima_[0].cost < floor();
    // Many draws can run off to the same simpler form of the model, which is seldom its best fit.
    const Candidate& best = minima_[0];
    if (misfit_at(sample_, best.point, best.cost) != Misfit::none)
      return agreeing_ >= 20 * effort && rounds >= 60 * effort;
    return agreeing_ >= 8 * effort || Trials(sample_).is_determined(best.point);
  }

  // The earliest rows, which are enough to determine something.
  [[nodiscard]] FitProblem early_rows(double share) const {
    FitProblem early = view_of(sample_);
    const auto count = static_cast<std::size_t>(share * static_cast<double>(sample_.rows.count));
    early.rows.count = std::min(std::max(count, sample_.lower.size() + 4), sample_.rows.count);
    return early;
  }

  DrawnPoint best_draw(const FitProblem& rows, std::size_t round) {
    const std::size_t count = round % 3 == 2 ? 1 : 6;
    const double spread = round < 4 ? 0.8 : random_.uniform(0.5, 2.5);
    const std::unique_ptr<squares::Residuals> residuals = make_residuals(rows);
    std::vector<double> triangle(triangle_size(sample_.lower.size() + 1));
    DrawnPoint best;
    double lowest = infinity;
    for (std::size_t k = 0; k < count || (k < 4 * count && lowest == infinity); ++k) {
      DrawnPoint drawn = magnitudes_.draw(settings_.given, spread, round % 5 == 4, random_);
      const double cost = residuals->fold(drawn.point, Fold::gram, triangle);
      if (cost < lowest || k == 0) best = std::move(drawn);
      lowest = std::fmin(lowest, cost);
    }
    return best;
  }

  // Moves the point, and returns its cost.
  double descend(const FitProblem& rows, DrawnPoint& drawn, std::size_t iterations) const {
    // Beyond this many factors of e from its start, a parameter is at a limit of the model.
    constexpr double reach = 16;
    RelativeResiduals residuals(rows, drawn);
    const std::size_t size = drawn.point.size();
    std::vector<double> lower(size);
    std::vector<double> upper(size);
    for (std::size_t k = 0; k < size; ++k) {
      const double one = residuals.coordinate(k, rows.lower[k]);
      const double other = residuals.coordinate(k, rows.upper[k]);
      lower[k] = std::clamp(std::min(one, other), -reach, 0.0);
      upper[k] = std::clamp(std::max(one, other), 0.0, reach);
    }
    const std::vector<char> none(size);
    const squares::Solution found = squares::descend(
        {residuals, rows.rows.count, lower, upper, none, rows.data_squared},
        std::vector<double>(size), {.tolerance = 1e-2, .max_iterations = iterations});
    if (std::isnan(found.cost)) return infinity;
    drawn.point = JointProblem(rows).inside_bounds(residuals.point_at(found.point));
    return found.cost;
  }

  Candidate attempt(std::size_t round) {
    constexpr double growth = 1.7;
    // A descent that ends this far above the best is not worth finishing.
    constexpr double far_behind = 2;
    double share = round % 2 == 1 ? 1 : log_uniform(0.04, 0.3, random_);
    DrawnPoint drawn = best_draw(early_rows(share), round);
    for (std::size_t done = 0; share < 1; share *= growth) {
      const FitProblem early = early_rows(share);
      if (early.rows.count == done) continue;
      if (descend(early, drawn, done == 0 ? 20 : 8) == infinity) return {};
      done = early.rows.count;
    }
    const double cost = descend(sample_, drawn, 40);
    if (cost == infinity || (!minima_.empty() && cost > far_behind * minima_[0].cost + floor()))
      return {drawn.point, cost};
    squares::Solution found = squares::descend(sample_.with(*make_residuals(sample_)), drawn.point,
                                               {.tolerance = 3e-3, .max_iterations = 30});
    return {std::move(found.point), std::isnan(found.cost) ? infinity : found.cost};
  }

  // Of equal minima, the one with fewer negative values is kept.
  void record(Candidate found) {
    const auto rank = [](const Candidate& each) {
      return std::pair(std::ranges::count_if(each.point, [](double value) { return value < 0; }),
                       each.cost);
    };
    record_minimum(
        std::move(found), [&](double cost, double other) { return is_lower(cost, other); },
        [&](const Candidate& one, const Candidate& other) { return rank(one) < rank(other); },
        minima_, agreeing_);
  }

  const SearchSettings& settings_;
  FitProblem sample_;
  Magnitudes magnitudes_;
  Random random_;
  double first_work_;
  /// Distinct, and lowest first.
  std::vector<Candidate> minima_;
  std::size_t agreeing_ = 0;
};

}  // namespace

std::vector<std::vector<double>> find_trajectory_starts(const FitProblem& problem,
                                                        const SearchSettings& settings) {
  return TrajectorySearch(problem, settings).run();
}

}  // namespace talweg::start
