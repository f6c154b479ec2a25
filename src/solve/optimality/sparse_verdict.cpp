// The second-order conditions for a minimum of a large problem. The inertia of the KKT matrix shows
// whether the Hessian is positive definite on the face (Gould, 1985), and its factor gives the
// Newton step and the direction of least curvature. As for a small problem, values decide.
#include "solve/optimality/probe.hpp"
#include "solve/optimality/sparse_face.hpp"

namespace talweg::descent {
namespace {

// The limits that the point touches, apart from those that its multipliers are known to leave free.
// Until the method can do no better, it must lie exactly on a bound.
Vector touched_limits(const Kkt& kkt, const Point& at, const VerdictSettings& settings) {
  constexpr double touching = 1e-8;
  const Vector sizes = kkt.constraints.sizes(settings.lengths);
  const double beside_bound = settings.effort == Effort::thorough ? touching : 0;
  Vector targets(kkt.size(), unknown);
  for (std::size_t i = 0; i < kkt.size(); ++i) {
    const bool bound = i < kkt.variables();
    const std::size_t j = i - kkt.variables();
    if (!bound && !at.multipliers.empty() && at.multipliers[j] == 0) continue;
    const double value = bound ? at.x[i] : kkt.constraints.values[j];
    const auto [lower, upper] = kkt.limits(i);
    const double nearer = value - lower < upper - value ? lower : upper;
    if (std::abs(value - nearer) <=
        (bound ? beside_bound * settings.lengths[i] : touching * sizes[j]))
      targets[i] = nearer;
  }
  return targets;
}

class SparseCheck {
 public:
  SparseCheck(const Task& task, const Point& at, const VerdictSettings& settings)
      : task_(task),
        kkt_(*task.kkt),
        at_(at),
        lengths_(resolved_lengths(settings.lengths, at.x)),
        settings_{lengths_, settings.first_value, settings.tolerance, settings.effort},
        probe_(task, at, settings_),
        face_(kkt_, touched_limits(kkt_, at, settings_), kkt_.scaled_multipliers(at.multipliers)) {}

  Verdict run() {
    verdict_.violation = kkt_.violation(lengths_);
    if (verdict_.violation <= feasibility_tolerance && find_face()) verdict_.finding = examine();
    verdict_.multipliers = kkt_.point_with(face_.multipliers).multipliers;
    return std::move(verdict_);
  }

 private:
  bool find_face() {
    constexpr int most_rounds = 8;
    constexpr double most_shift = 10;  // The terms bound the curvature.
    // The Hessian needs multipliers.
    if (at_.multipliers.size() < task_.limits.size() && !face_.find_step(lengths_, most_shift))
      return false;
    for (int round = 0; round < most_rounds && face_.find_step(lengths_, most_shift); ++round) {
      if (face_.release() == 0) return true;
    }
    return false;
  }

  Finding examine() {
    const double unit = 1 / kkt_.objective_scale();
    probe_.expect_noise(unit * face_.noise());
    probe_.direct.at = [this, unit](Out x) {
      const double correction = face_.restore(x);
      return std::isnan(correction) ? infinity : probe_.value_at(x) + unit * correction;
    };
    Vector x = at_.x;
    if (const double base = probe_.direct.at(x); std::isfinite(base)) probe_.direct.base = base;
    verdict_.decrease = unit * face_.decrease;
    if (is_far_from_stationary()) return Finding::unfinished;
    if (!probe_.is_stationary(face_.step, verdict_.decrease) && fall_counts())
      return Finding::unfinished;
    if (falls_along(face_.weakest_direction())) return Finding::saddle;
    if (falls_along(face_.step)) return Finding::unfinished;
    if (probe_.at_edge) return Finding::edge;
    if (probe_.nonsmooth && task_.structure.piecewise) return Finding::nonsmooth;
    const Indices idle = face_.idle(probe_.noise() / unit);
    verdict_.level = !verdict_.undetermined.empty() || !idle.empty();
    if (idle.empty())
      return one_sided_ && !task_.structure.piecewise ? Finding::flat : Finding::minimum;
    note_undetermined(idle);
    return probe_.judge_idle(idle, idle.size() < at_.x.size() || task_.constrained());
  }

  // Limits that lie close by can block a long step, so that its values would show nothing.
  [[nodiscard]] bool is_far_from_stationary() const {
    constexpr double short_step = 1e-6;
    constexpr double slight_share = 1e-10;
    constexpr double margin = 1e3;
    const double rounding = probe_.noise() + face_.least_decrease / kkt_.objective_scale();
    return relative_size(face_.step, lengths_) > short_step &&
           !(verdict_.decrease <= slight_share * std::abs(at_.value) + margin * rounding);
  }

  // A finely divided problem can have countless stationary points whose values differ by less than
  // the tolerance, as on a singular arc. A lower point is forgotten unless it gains more.
  bool fall_counts() {
    const double scale =
        std::fmin(std::abs(at_.value), std::abs(settings_.first_value - at_.value));
    Vector lower = verdict_.lower;
    const double slight =
        settings_.tolerance * scale + 10 * face_.least_decrease / kkt_.objective_scale();
    if (lower.empty() || probe_.direct.base - probe_.direct.at(lower) > slight) return true;
    verdict_.lower.clear();
    verdict_.across_plateau = false;
    return false;
  }

  // If it is level instead, notes the variables that move along the direction.
  bool falls_along(Vector direction) {
    // A share of the largest move that counts.
    constexpr double appreciable = 1e-4;
    const double most = relative_size(direction, lengths_);
    if (!std::isnormal(most)) return false;
    multiply(direction, 1 / most);
    double slope = 0;
    for (std::size_t i = 0; i < direction.size(); ++i)
      slope += face_.holds(i) ? 0 : direction[i] * face_.gradient[i];
    const Axis axis{direction, slope / kkt_.objective_scale(),
                    face_.curvature_along(direction) / kkt_.objective_scale()};
    if (probe_.fits_model(axis)) return false;
    const std::optional<Sides> sides = probe_.scan_both(axis, probe_.direct);
    if (!sides) return fall_counts();
    const auto level = [&](Side side) {
      return side.trend != Trend::rises && side.level_for > appreciable;
    };
    if (std::ranges::none_of(*sides, level)) return false;
    one_sided_ = one_sided_ || probe_.is_tail(axis, *sides, probe_.direct);
    Indices moving;
    for (std::size_t i = 0; i < direction.size(); ++i) {
      if (std::abs(direction[i]) > appreciable * lengths_[i]) moving.push_back(i);
    }
    note_undetermined(moving);
    return false;
  }

  void note_undetermined(const Indices& variables) {
    const Indices before = std::exchange(verdict_.undetermined, {});
    std::ranges::set_union(before, variables, std::back_inserter(verdict_.undetermined));
  }

  const Task& task_;
  Kkt& kkt_;
  const Point& at_;
  Vector lengths_;
  VerdictSettings settings_;
  Probe probe_;
  Verdict& verdict_ = probe_.verdict;
  SparseFace face_;
  bool one_sided_ = false;  // Some direction is level on one side, and rises on the other.
};

}  // namespace

Verdict judge_sparse(const Task& task, const Point& point, const VerdictSettings& settings) {
  return task.kkt->linearize(point.x) ? SparseCheck(task, point, settings).run() : Verdict();
}

}  // namespace talweg::descent
