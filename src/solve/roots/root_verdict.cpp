// Whether a point is a root. Each residual must be no larger than rounding error explains, which
// rules out a near miss and a jump; and it must grow on both sides, which rules out a pole and an
// underflow.
#include <fmt/format.h>

#include <array>
#include <map>

#include "core/random.hpp"
#include "solve/differences/noise.hpp"
#include "solve/roots/newton_system.hpp"

namespace talweg::descent {
namespace {

// A residual within this many times its rounding error is zero, and one that changes by the second
// factor has clearly grown.
constexpr double rounding_margin = 8;
constexpr double clear_growth = 100;
// The distances at which a residual is probed, as shares of the unknowns' lengths.
constexpr std::array probe_shares = {1e-9, 1e-6, 1e-3, 0.03, 0.5};

class RootCheck {
 public:
  RootCheck(const RootTask& task, In x, In reach)
      : task_(task), x_(x), residuals_(task.equations.count()) {
    task.equations.jacobian(x, residuals_, jacobian_);
    rounding_ = rounding_errors(jacobian_, x);
    for (std::size_t i = 0; i < x.size(); ++i) {
      lengths_.push_back(magnitude(std::max(std::abs(x[i]), 1e-3 * reach[i])));
    }
  }

  RootOutcome run() {
    RootOutcome outcome = found_root(Vector(x_.begin(), x_.end()), residuals_);
    if (const char* found = fault()) {
      outcome.status = Status::no_root;
      outcome.message = found;
    }
    return outcome;
  }

 private:
  [[nodiscard]] const char* fault() const {
    constexpr const char* near_miss =
        "No root was found; this point comes nearest. Try another start, or bounds between which "
        "the sign changes.";
    constexpr const char* fades =
        "The residual only fades to zero here, by rounding, and does not cross or touch it. Try "
        "another start.";
    if (!all_finite(residuals_)) return pole_or_jump;
    const Vector ahead = residuals_beside(1);
    const Vector behind = residuals_beside(-1);
    for (std::size_t j = 0; j < residuals_.size(); ++j) {
      if (!within_rounding(j)) return near_miss;
      const double least = std::min(std::abs(ahead[j]), std::abs(behind[j]));
      const bool crosses = (ahead[j] < 0 && behind[j] > 0) || (ahead[j] > 0 && behind[j] < 0);
      if (crosses && least > clear_growth * std::abs(residuals_[j])) continue;
      if (!grows(j)) return residuals_[j] == 0 ? fades : near_miss;
    }
    return x_.size() > 1 && !task_.structure.piecewise && fades_outward() ? fades : nullptr;
  }

  // A short way off in a direction of no special kind, along which nearly every equation crosses
  // zero.
  [[nodiscard]] Vector residuals_beside(double side) const {
    Random random(3);
    Vector x(x_.begin(), x_.end());
    for (std::size_t i = 0; i < x.size(); ++i)
      x[i] += side * probe_shares[0] * random.uniform(0.2, 1) * lengths_[i];
    task_.box.clamp(x);
    Vector values(residuals_.size());
    task_.equations.values(x, values);
    return values;
  }

  // Curves that never meet may draw together far out, until rounding hides the gap. The Jacobian is
  // then singular, and along its null space the equations seem to hold further out but not nearer
  // in.
  [[nodiscard]] bool fades_outward() const {
    Jacobian slopes = jacobian_;
    Vector lengths = lengths_;
    NewtonSystem system(task_.box, {.least_pivot = 1e-5, .rank_cutoff = 1e-7});
    if (system.factor(slopes, lengths)) return false;
    Vector outward(x_.size());
    Vector values(residuals_.size());
    Vector step(x_.size());
    for (std::size_t i = 0; i < x_.size(); ++i) outward[i] = task_.box.fixes(i) ? 0 : x_[i];
    slopes.times(outward, values);
    system.solve(values, step);
    move_along(outward, 1, step, outward);
    if (relative_size(outward, lengths_) < 0.1) return false;
    const auto holds = [&](double distance) {
      Vector x(x_.size());
      move_along(x_, distance, outward, x);
      for (std::size_t i = 0; i < x.size(); ++i)
        x[i] *= std::abs(x[i]) < probe_shares[0] * lengths_[i] ? 0 : 1;
      for (int corrections = 0; corrections < 4; ++corrections) {
        task_.box.clamp(x);
        task_.equations.values(x, values);
        const Vector errors = rounding_errors(slopes, x);
        bool met = true;
        for (std::size_t j = 0; j < values.size(); ++j) {
          met = met && !(std::abs(values[j]) >
                         clear_growth * errors[j] + 1e-6 * rounding_[j] + least_divisor);
        }
        if (met) return true;
        system.solve(values, step);
        move_along(x, 1, step, x);
      }
      return false;
    };
    return holds(1) && !(holds(-0.9) && holds(-1));
  }

  // At x + t * direction; NaN outside the bounds.
  [[nodiscard]] Vector residuals_at(In direction, double t) const {
    Vector x(x_.size());
    move_along(x_, t, direction, x);
    Vector values(residuals_.size(), unknown);
    if (task_.box.contains(x)) task_.equations.values(x, values);
    return values;
  }

  [[nodiscard]] double residual_at(std::size_t j, In direction, double t) const {
    return residuals_at(direction, t)[j];
  }

  [[nodiscard]] bool within_rounding(std::size_t j) const {
    const double size = std::abs(residuals_[j]);
    if (size <= rounding_margin * rounding_[j]) return true;
    // A jump disturbs the samples on one side at most.
    return size <= rounding_margin * std::fmin(noise(j, 1), noise(j, -1)) || steep_crossing(j);
  }

  // A cube root crosses zero between neighbouring numbers, with a slope that differences miss.
  [[nodiscard]] bool steep_crossing(std::size_t j) const {
    if (x_.size() > 1) return false;
    constexpr double beyond = 1e-12;  // A jump is no higher there.
    const double before = residual_at(j, x_, -2 * epsilon);
    const double after = residual_at(j, x_, 2 * epsilon);
    const double near = std::max(std::abs(before), std::abs(after));
    return (before < 0) != (after < 0) && std::abs(residual_at(j, x_, beyond)) > 2 * near &&
           std::abs(residual_at(j, x_, -beyond)) > 2 * near;
  }

  // The residuals at even steps along a line, and the change over those that the slopes predict.
  struct Line {
    std::array<Vector, 12> samples;
    Vector predicted;
  };

  // All the residuals share it.
  [[nodiscard]] const Line& line(double spacing) const {
    Line& line = lines_[spacing];
    if (!line.predicted.empty()) return line;
    Random random(4);
    Vector direction = lengths_;
    for (std::size_t i = 0; i < direction.size(); ++i)
      direction[i] *= task_.box.fixes(i) ? 0 : random.uniform(0.5, 1);
    for (std::size_t k = 0; k < line.samples.size(); ++k)
      line.samples[k] = residuals_at(direction, static_cast<double>(k + 1) * spacing);
    line.predicted.resize(residuals_.size());
    jacobian_.times(direction, line.predicted);
    multiply(line.predicted, static_cast<double>(line.samples.size() - 1) * spacing);
    return line;
  }

  // The spacing grows until the values differ, since they may move in coarse steps.
  [[nodiscard]] double noise(std::size_t j, double side) const {
    for (int power = -14; power <= -6; ++power) {
      const Line& along = line(side * std::pow(10.0, power));
      Vector samples(along.samples.size());
      int changes = 0;
      for (std::size_t k = 0; k < samples.size(); ++k) {
        samples[k] = along.samples[k][j];
        changes += k > 0 && samples[k] != samples[k - 1] ? 1 : 0;
      }
      if (!all_finite(samples)) return unknown;
      if (changes < 3) continue;
      // The steps of rounding follow the slope on average, and those of a staircase do not.
      const double predicted = along.predicted[j];
      const bool follows = std::abs(samples.back() - samples[0] - predicted) < std::abs(predicted);
      return follows || !task_.structure.staircase ? noise_level(samples) : 0;
    }
    return 0;
  }

  // Those that equation j may depend on, from unknown j onwards.
  [[nodiscard]] Indices unknowns_of(std::size_t j) const {
    Indices found;
    jacobian_.for_each([&](std::size_t row, std::size_t i, double /*slope*/) {
      if (row == j) found.push_back(i);
    });
    std::ranges::rotate(found, std::ranges::lower_bound(found, j));
    return found;
  }

  [[nodiscard]] bool grows(std::size_t j) const {
    if (residuals_[j] == 0 && task_.structure.piecewise) return true;
    Vector direction(x_.size());
    for (const std::size_t i : unknowns_of(j)) {
      direction[i] = lengths_[i];
      const std::optional<bool> up = grows_along(j, direction, 1);
      const std::optional<bool> down = grows_along(j, direction, -1);
      if ((up || down) && up.value_or(true) && down.value_or(true)) return meets_zero(j, direction);
      direction[i] = 0;
    }
    // x*y at the origin grows only between the axes.
    return x_.size() > 1 && grows_along(j, lengths_, 1).value_or(false) &&
           grows_along(j, lengths_, -1).value_or(false);
  }

  // Far out, the unknown's last digit would excuse any near miss. A lone equation that does not
  // change sign must therefore come much nearer to zero than it is round about.
  [[nodiscard]] bool meets_zero(std::size_t j, In direction) const {
    if (x_.size() > 1 || residuals_[j] == 0) return true;
    const double depth = task_.structure.opaque ? 1e6 : 1e12;
    return std::ranges::any_of(probe_shares, [&](double share) {
      const auto stands_out = [&](double value) { return !(value > 0 && value < depth); };
      return stands_out(residual_at(j, direction, share) / residuals_[j]) ||
             stands_out(residual_at(j, direction, -share) / residuals_[j]);
    });
  }

  // Nothing, if the bounds or the domain end before it shows.
  [[nodiscard]] std::optional<bool> grows_along(std::size_t j, In direction, double side) const {
    for (const double share : probe_shares) {
      const double found = residual_at(j, direction, side * share);
      if (std::isnan(found)) return std::nullopt;
      if (std::abs(found) > clear_growth * std::abs(residuals_[j])) return true;
    }
    return false;
  }

  const RootTask& task_;
  In x_;
  Vector residuals_;
  Jacobian jacobian_;
  Vector rounding_;
  Vector lengths_;
  mutable std::map<double, Line> lines_;
};

}  // namespace

RootOutcome found_root(Vector x, Vector residuals) {
  return {.status = Status::converged,
          .message = x.size() == 1 ? "The equation is met to rounding error."
                                   : "The equations are met to rounding error.",
          .x = std::move(x),
          .residuals = std::move(residuals)};
}

RootOutcome judge_root(const RootTask& task, Vector x, In reach) {
  RootOutcome outcome = RootCheck(task, x, reach).run();
  if (outcome.converged()) return outcome;
  // No relative test can be met on the way to a root at exactly zero, so zero itself is tried.
  constexpr double share_of_reach = 1e-7;  // A double root is found to half the digits.
  constexpr double share_of_others = 1e-13;
  const double whole = largest(x);
  for (std::size_t i = 0; i < x.size(); ++i) {
    const bool vanished =
        std::abs(x[i]) < std::max(share_of_reach * reach[i], share_of_others * whole);
    if (vanished && excess(0, task.box[i]) == 0) x[i] = 0;
  }
  if (x == outcome.x) return outcome;
  RootOutcome zeroed = RootCheck(task, x, reach).run();
  return zeroed.converged() ? zeroed : outcome;
}

std::optional<RootOutcome> stop_by_rule(In x, In residuals, double step,
                                        const RootSettings& settings, const Progress& progress) {
  RootOutcome outcome{.status = Status::converged};
  if (settings.ftol && norm(residuals) <= *settings.ftol) {
    outcome.message =
        fmt::format("Stopped because the residual is within ftol = {:g}.", *settings.ftol);
  } else if (settings.xtol && step <= *settings.xtol) {
    outcome.message =
        fmt::format("Stopped because the step is within xtol = {:g}.", *settings.xtol);
  } else if (progress.stopped()) {
    outcome = {Status::interrupted, "Stopped on request."};
  } else if (settings.max_iterations && progress.iterations() >= *settings.max_iterations) {
    outcome = {Status::iteration_limit, "The iteration limit came first. Raise it."};
  } else {
    return std::nullopt;
  }
  outcome.x.assign(x.begin(), x.end());
  outcome.residuals.assign(residuals.begin(), residuals.end());
  return outcome;
}

}  // namespace talweg::descent
