// Finding a root when the first try fails. For one unknown, the line is scanned for changes of sign
// and for dips towards zero. For several, the residuals are minimized, from further starts if need
// be.
#include <numeric>

#include "core/order.hpp"
#include "solve/differences/callbacks.hpp"
#include "solve/local/local.hpp"
#include "solve/roots/roots.hpp"

namespace talweg::descent {
namespace {

class RootSearch {
 public:
  RootSearch(const RootTask& task, In start, const RootSettings& settings, Progress& progress)
      : task_(task), start_(start.begin(), start.end()), settings_(settings), progress_(progress) {
    task.box.clamp(start_);
  }

  RootOutcome run() {
    if (settings_.method == RootMethod::newton) {
      if (keep(newton_root(task_, start_, settings_, progress_))) return best_;
      if (settings_.step || settings_.max_iterations || best_.status == Status::not_finite)
        return best_;
    } else if (const Interval ends = task_.box[0]; straddles(at(ends.lower), at(ends.upper))) {
      if (keep(bracketed_root(task_, ends, settings_, progress_))) return best_;
      first_fault_ = best_;
    }
    if (start_.size() == 1 ? scan() : minimize_residuals()) return best_;
    return first_fault_ ? *first_fault_ : best_;
  }

 private:
  static bool straddles(double a, double b) { return (a <= 0 && b >= 0) || (a >= 0 && b <= 0); }

  [[nodiscard]] double at(double x) const {
    double value = unknown;
    task_.equations.values({&x, 1}, {&value, 1});
    return value;
  }

  // Returns whether the search is over.
  bool keep(RootOutcome outcome) {
    const bool over = outcome.converged() || outcome.status == Status::interrupted ||
                      outcome.status == Status::iteration_limit || progress_.stopped();
    if (over || best_.x.empty() || outcome.size() < best_.size()) best_ = std::move(outcome);
    return over;
  }

  // Points that crowd around the start, zero and the bounds, and fill any finite range evenly.
  [[nodiscard]] Vector scan_points() const {
    const Interval ends = task_.box[0];
    Vector points{ends.lower, ends.upper, start_[0]};
    const double width = ends.upper - ends.lower;
    const double unit = std::isfinite(width) ? width : magnitude(start_[0]);
    constexpr int count = 1024;
    for (int k = 0; k < count; ++k) points.push_back(ends.lower + width * k / count);
    // Twelve to each power of ten, from the last digits of the unit to far beyond it.
    for (int k = -160; k <= 200; ++k) {
      const double offset = unit * std::pow(10.0, k / 12.0);
      points.insert(points.end(), {start_[0] + offset, start_[0] - offset, offset, -offset});
      if (k % 4 == 0) points.insert(points.end(), {ends.lower + offset, ends.upper - offset});
    }
    std::erase_if(points, [&](double x) { return !std::isfinite(x) || excess(x, ends) != 0; });
    return distinct_values(std::move(points));
  }

  bool scan() {
    const Vector points = scan_points();
    Vector values(points.size());
    std::ranges::transform(points, values.begin(), [&](double x) { return at(x); });
    Indices order(points.size());
    // Nearest to the start first, and of two that are equally near, the higher.
    std::iota(order.rbegin(), order.rend(), 0);
    std::ranges::stable_sort(order, {}, [&](std::size_t k) {
      return std::abs((points[k] + points[k == 0 ? 0 : k - 1]) / 2 - start_[0]);
    });
    constexpr int most_tries = 64;
    constexpr std::size_t most_dips = 8;
    int tries = 0;
    for (const std::size_t k : order) {
      if (k == 0 || !straddles(values[k - 1], values[k]) || values[k - 1] == values[k]) continue;
      if (keep(bracketed_root(task_, {points[k - 1], points[k]}, settings_, progress_)))
        return true;
      if (++tries == most_tries) break;
    }
    const auto size = [&](std::size_t k) {
      return k < values.size() && std::isfinite(values[k]) ? std::abs(values[k]) : infinity;
    };
    std::erase_if(order,
                  [&](auto k) { return !(size(k) < size(k - 1) && size(k) <= size(k + 1)); });
    std::ranges::stable_sort(order, {}, size);
    order.resize(std::min<std::size_t>(order.size(), most_dips));
    if (order.empty() && best_.x.empty())
      return keep(newton_root(task_, start_, settings_, progress_));
    return std::ranges::any_of(order, [&](std::size_t k) { return try_newton({&points[k], 1}); });
  }

  // A further start is shown as one iteration.
  bool try_newton(In start) {
    Progress quiet;
    RootOutcome outcome = newton_root(task_, start, settings_, quiet);
    if (outcome.status == Status::not_finite) return false;
    progress_.begin(outcome.x, outcome.size(), unknown);
    if (outcome.converged()) progress_.advance(outcome.x, outcome.size(), unknown);
    return keep(std::move(outcome));
  }

  bool minimize_residuals() {
    const auto no_objective = make_evaluator(Callbacks(), 1, task_.box, {});
    const std::vector<Interval> zeros(task_.equations.count(), {0, 0});
    const Task task{*no_objective, task_.box, task_.structure, &task_.equations, zeros};
    // With more, further starts are costly and seldom help.
    constexpr std::size_t few_unknowns = 30;
    const std::uint64_t tries = start_.size() <= few_unknowns ? 40 : 2;
    for (std::uint64_t attempt = 0; attempt < tries && !progress_.stopped(); ++attempt) {
      const Vector from = attempt == 0 ? start_ : scattered(task_.box, start_, 0, attempt);
      if (try_newton(least_violation(task, from, from).point.x)) return true;
      if (attempt > 0 && try_newton(from)) return true;
    }
    return false;
  }

  const RootTask& task_;
  Vector start_;
  const RootSettings& settings_;
  Progress& progress_;
  RootOutcome best_;
  std::optional<RootOutcome> first_fault_;
};

}  // namespace

RootOutcome find_root(const RootTask& task, In start, const RootSettings& settings,
                      Progress& progress) {
  return RootSearch(task, start, settings, progress).run();
}

}  // namespace talweg::descent
