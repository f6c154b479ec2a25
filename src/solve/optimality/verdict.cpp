// The verdict on a point of a small problem. The Hessian, reduced to the face that the point rests
// on, gives a set of axes. Along a firm one the Newton step must be negligible and the values must
// form the foretold bowl. Along a soft one the valley is followed until it rises or falls.
#include "solve/optimality/verdict.hpp"

#include <array>

#include "core/random.hpp"
#include "solve/optimality/face.hpp"
#include "solve/optimality/terrain.hpp"

namespace talweg::descent {
namespace {

class Inspection {
 public:
  Inspection(const Task& task, const Point& at, const Scrutiny& scrutiny)
      : task_(task),
        at_(at),
        scrutiny_(scrutiny),
        terrain_(task, at, scrutiny),
        face_(task, at, scrutiny.lengths, terrain_.noise()),
        step_(at.x) {}

  Verdict run() {
    verdict_.multipliers = face_.multipliers;
    verdict_.violation = face_.violation;
    if (scrutiny_.brief || feasible()) verdict_.finding = examine();
    if (!task_.constrained()) verdict_.hessian = std::move(face_.hessian);
    return std::move(verdict_);
  }

 private:
  [[nodiscard]] bool feasible() const { return face_.violation <= feasibility_tolerance; }

  Finding examine() {
    add_rounding_of_variables();
    base_ = task_.constrained() ? height(step_) : at_.value;
    if (!std::isfinite(base_)) base_ = at_.value;
    find_axes();
    const double fall = verdict_.fall = newton_step(face_.gradient);
    const bool stationary = !(fall > terrain_.noise()) || terrain_.negligible(step_, fall);
    if (scrutiny_.brief) return examine_briefly(stationary && feasible());
    if (!stationary) {
      if (!scrutiny_.exhausted) return Finding::unfinished;
      terrain_.measure_noise();
      verdict_.lower = terrain_.lower_towards(step_, straight_, base_);
      if (!verdict_.lower.empty()) return Finding::unfinished;
    }
    for (std::size_t k = 0; k < axes_.rows; ++k) {
      if (k >= soft_ && terrain_.is_bowl(axis(k), straight_, base_)) continue;
      if (!survey(axis(k), k < soft_)) return fallen(axis(k));
    }
    if (!survey_mixtures() || !survey_bounds() || !survey_constraints()) return Finding::saddle;
    return conclude();
  }

  Finding examine_briefly(bool settled) {
    if (soft_ > 0 || std::isnan(verdict_.fall)) return Finding::unfinished;
    if (!settled) {
      Vector x = at_.x;
      move_along(x, 1, step_, x);
      const double found = height(x);
      const bool short_step = relative_size(step_, scrutiny_.lengths) <= 1e-6;
      if (found <= base_ - verdict_.fall / 4 + 8 * terrain_.noise() ||
          (short_step && !feasible() && std::isfinite(found))) {
        verdict_.lower = std::move(x);
        return Finding::unfinished;
      }
      // The fall over a very short step may be lost in cancellation.
      if (!short_step || !feasible()) return Finding::unfinished;
    }
    for (std::size_t k = 0; k < axes_.rows; ++k) {
      if (!terrain_.is_bowl(axis(k), straight_, base_)) return Finding::unfinished;
    }
    return survey_bounds() && survey_constraints() ? Finding::minimum : Finding::saddle;
  }

  // The error in the objective that comes of rounding each variable.
  void add_rounding_of_variables() {
    double noise = face_.noise;
    for (const std::size_t i : face_.free) {
      const double grain = task_.objective.precision * std::abs(at_.x[i]);
      noise += grain * (std::abs(face_.gradient[i]) + 4 * grain * std::abs(face_.hessian(i, i)));
    }
    terrain_.add_noise(noise);
  }

  double height(Out x) const {
    const double amends = face_.restore(x);
    return std::isnan(amends) ? infinity : defined_value(task_, x) + amends;
  }

  // The height at the bottom of the valley, found by Newton steps along the firm axes.
  double valley_height(Out x) {
    double found = height(x);
    if (soft_ == axes_.rows) return found;
    Vector slope(x.size());
    double fall = infinity;
    for (int round = 0; round < 30 && std::isfinite(found); ++round) {
      face_.slope_at(x, slope);
      task_.box.drop_held(x, slope, slope);
      const double before = std::exchange(fall, newton_step(slope));
      if (fall <= terrain_.noise() || fall <= 1e-3 * std::abs(found - base_)) return found;
      if (!(fall < 0.7 * before)) break;
      move_along(x, 1, step_, x);
      found = height(x);
    }
    const bool inexact = !task_.structure.exact_gradient && fall <= std::abs(found - base_);
    return found < base_ || std::isnan(found) || inexact ? found : infinity;
  }

  // A well-conditioned Hessian needs no eigenvectors: any conjugate axes will do.
  void find_axes() {
    const Matrix reduced = restricted(face_.hessian, face_.basis);
    const double firm = task_.structure.exact_hessian ? 1e-9 : 1e-6;
    Matrix factor = reduced;
    bool definite = factor_cholesky(factor, 1e-4);
    for (std::size_t k = 0; k < factor.rows; ++k) definite = definite && factor(k, k) > 1e-2;
    if (definite) {
      axes_ = face_.basis;
      for (std::size_t k = 0; k < factor.rows; ++k) {
        for (std::size_t j = 0; j < k; ++j) {
          if (factor(k, j) != 0) move_along(axes_[k], -factor(k, j), axes_[j], axes_[k]);
        }
        multiply(axes_[k], 1 / factor(k, k));
      }
      curvatures_.assign(factor.rows, 1);
      return;
    }
    Spectrum spectrum = spectrum_of(reduced);
    axes_ = product(spectrum.vectors, face_.basis);
    curvatures_ = std::move(spectrum.values);
    const double least = firm * std::max(1.0, largest(curvatures_));
    soft_ = std::ranges::count_if(curvatures_, [&](double value) { return !(value > least); });
    // Curvature at the level of the Hessian's own error promises nothing.
    for (double& value : Out(curvatures_).first(soft_)) value = value > -least ? 0 : value;
  }

  [[nodiscard]] Axis axis(std::size_t k) const {
    return {axes_[k], dot(axes_[k], face_.gradient), curvatures_[k]};
  }

  // Sets `step_` to the Newton step along the firm axes, and returns the fall that it promises.
  double newton_step(In gradient) {
    std::ranges::fill(step_, 0);
    double fall = 0;
    for (std::size_t k = soft_; k < axes_.rows; ++k) {
      const double slope = dot(axes_[k], gradient);
      move_along(step_, -slope / curvatures_[k], axes_[k], step_);
      fall += slope * slope / curvatures_[k] / 2;
    }
    return fall;
  }

  // Walks both ways along an axis. Returns false if the ground falls.
  bool survey(const Axis& axis, bool soft) {
    surveyed_ = true;
    terrain_.measure_noise();
    Vector x = at_.x;
    const double base = soft ? std::min(base_, valley_height(x)) : base_;
    const double downhill = axis.slope > 0 ? -1 : 1;
    std::array<Walk, 2> sides;
    for (std::size_t k = 0; k < 2; ++k) {
      sides[k] =
          terrain_.walk(axis, k == 0 ? downhill : -downhill, soft ? valley_ : straight_, base);
      if (falls(sides[k])) return false;
      rough_ = rough_ || sides[k].misled;
      edge_ = edge_ || sides[k].cut_off;
    }
    const auto loose = [&](const Walk& walk) {
      return walk.ground == Ground::level ||
             (soft && walk.ground != Ground::rises && walk.level_for > 1e-4);
    };
    if (!loose(sides[0]) && !loose(sides[1])) return true;
    for (std::size_t k = 0; k < 2; ++k) {
      if (sides[k].ground == Ground::level && sides[1 - k].ground == Ground::rises) shelf_ = true;
    }
    note_undetermined(axis.direction);
    return true;
  }

  // Where several axes are soft, the ground may fall only between them, as that of x*y*z does.
  bool survey_mixtures() {
    if (soft_ < 2) return true;
    Random random(3);
    Vector mixture(at_.x.size());
    for (int trial = 0; trial < 6; ++trial) {
      std::ranges::fill(mixture, 0);
      for (std::size_t k = 0; k < soft_; ++k) {
        const double weight = trial == 0 ? 1 : random.normal();
        move_along(mixture, weight / relative_size(axes_[k], scrutiny_.lengths), axes_[k], mixture);
      }
      for (const double side : {1.0, -1.0}) {
        if (falls(terrain_.walk({mixture}, side, straight_, base_))) return false;
      }
    }
    return true;
  }

  // A faint slope against a bound may be only error, with lower ground inside.
  bool survey_bounds() {
    const double faint = 1e-7 * (std::abs(at_.value) + std::abs(scrutiny_.first_value));
    for (std::size_t i = 0; i < at_.x.size() && !task_.box.open(); ++i) {
      if (task_.box.fixes(i) || std::ranges::binary_search(face_.free, i)) continue;
      if (std::abs(face_.gradient[i]) * scrutiny_.lengths[i] > faint) continue;
      terrain_.measure_noise();
      Vector inwards(at_.x.size());
      inwards[i] = face_.gradient[i] > 0 ? 1 : -1;
      if (falls(terrain_.walk({inwards}, 1, straight_, base_))) return false;
    }
    return true;
  }

  // A constraint that only touches its limit, with no slope of its own, does not really hold the
  // point.
  bool survey_constraints() {
    if (largest(face_.multipliers) == 0) return true;
    Vector downhill(at_.x.size());
    for (const std::size_t i : face_.free)
      downhill[i] = -at_.gradient[i] * scrutiny_.lengths[i] * scrutiny_.lengths[i];
    if (largest(downhill) == 0) return true;
    Vector x(at_.x.size());
    move_along(at_.x, 1e-5 / relative_size(downhill, scrutiny_.lengths), downhill, x);
    task_.box.clamp(x);
    const double margin = 1e6 * rounding_in(at_.value);
    if (violation_at(task_, x) > 0 || !(task_.objective.value(x) < at_.value - margin)) return true;
    verdict_.lower = std::move(x);
    return false;
  }

  bool falls(const Walk& walk) {
    if (walk.ground != Ground::falls) return false;
    verdict_.lower = walk.lowest;
    verdict_.across_plateau = walk.level_for > 1e-3;
    return true;
  }

  void note_undetermined(In direction) {
    const double most = relative_size(direction, scrutiny_.lengths);
    for (const std::size_t i : face_.free) {
      const bool moves = std::abs(direction[i]) > 1e-4 * most * scrutiny_.lengths[i];
      if (moves && std::ranges::count(verdict_.undetermined, i) == 0) {
        verdict_.undetermined.push_back(i);
      }
    }
    std::ranges::sort(verdict_.undetermined);
  }

  // A fall that the slope accounts for only means that the method has further to go.
  [[nodiscard]] Finding fallen(const Axis& axis) const {
    Vector step(at_.x.size());
    subtract(verdict_.lower, at_.x, step);
    Vector lower = verdict_.lower;
    const double fall = base_ - height(lower);
    const bool sloped = axis.curvature >= 0 && -dot(face_.gradient, step) > 0.1 * fall;
    return sloped ? Finding::unfinished : Finding::saddle;
  }

  // Where an objective has saturated, as a logistic loss does, it may be level only along the ray
  // from the origin, and rise along every axis.
  bool level_outwards() {
    if (!surveyed_ || task_.structure.piecewise || task_.constrained()) return false;
    Vector outwards(at_.x.size());
    for (const std::size_t i : face_.free)
      outwards[i] = task_.box.blocks(i, at_.x[i], at_.x[i]) ? 0 : at_.x[i];
    if (largest(outwards) == 0 || terrain_.look_far(outwards, 1, straight_, base_) != Ground::level)
      return false;
    // One that depends only on ratios is level inwards too.
    move_along(at_.x, -0.999, outwards, outwards);
    return height(outwards) >
           base_ + 1e3 * terrain_.noise() + 1e-9 * std::abs(scrutiny_.first_value - base_);
  }

  [[nodiscard]] bool has_faint_derivatives(std::size_t i) const {
    double effect = std::abs(at_.gradient[i]);
    for (const std::size_t j : face_.free)
      effect += std::abs(face_.hessian(i, j)) * scrutiny_.lengths[j];
    return effect * scrutiny_.lengths[i] <= 1e4 * terrain_.noise();
  }

  // The ground along one variable alone: it falls or is level, or else counts as rising.
  Ground ground_along(std::size_t i) {
    Vector direction(at_.x.size());
    direction[i] = scrutiny_.lengths[i];
    const Axis alone{direction, at_.gradient[i] * direction[i],
                     face_.hessian(i, i) * direction[i] * direction[i]};
    if (terrain_.is_bowl(alone, straight_, base_)) return Ground::rises;
    bool level = true;
    for (const double side : {1.0, -1.0}) {
      const Walk walk = terrain_.walk(alone, side, straight_, base_);
      if (falls(walk)) return Ground::falls;
      level = level && walk.ground == Ground::level;
    }
    return level ? Ground::level : Ground::rises;
  }

  Finding conclude() {
    verdict_.level = !verdict_.undetermined.empty();
    if (edge_) return Finding::edge;
    if (rough_ && axes_.rows > 1) return Finding::rough;
    if (level_outwards()) return Finding::flat;
    // On a tail, derivatives that seem large beside a guessed size have no effect on the values.
    const bool by_values = verdict_.level && !task_.constrained() && !task_.structure.piecewise;
    Indices idle;
    for (const std::size_t i : face_.free) {
      if (std::ranges::binary_search(verdict_.undetermined, i) && has_faint_derivatives(i)) {
        idle.push_back(i);
      } else if (by_values) {
        const Ground ground = ground_along(i);
        if (ground == Ground::falls) return Finding::saddle;
        if (ground == Ground::level) idle.push_back(i);
      }
    }
    if (idle.empty())
      return shelf_ && !task_.structure.piecewise ? Finding::flat : Finding::minimum;

    const bool others = idle.size() < at_.x.size() - count_fixed() || task_.constrained();
    const Outlook outlook = terrain_.outlook(idle, others, straight_, base_);
    if (outlook == Outlook::walls) {
      std::erase_if(verdict_.undetermined,
                    [&](auto i) { return std::ranges::binary_search(idle, i); });
    }
    return outlook == Outlook::plateau ? Finding::flat : Finding::minimum;
  }

  [[nodiscard]] std::size_t count_fixed() const {
    std::size_t count = 0;
    for (std::size_t i = 0; i < at_.x.size(); ++i) count += task_.box.fixes(i) ? 1 : 0;
    return count;
  }

  const Task& task_;
  const Point& at_;
  const Scrutiny& scrutiny_;
  Terrain terrain_;
  Face face_;
  Terrain::Height straight_ = [this](Out x) { return height(x); };
  Terrain::Height valley_ = [this](Out x) { return valley_height(x); };
  Vector step_;
  double base_ = unknown;
  Matrix axes_;  // The soft ones first.
  Vector curvatures_;
  std::size_t soft_ = 0;
  bool surveyed_ = false;  // Some axis did not form the foretold bowl.
  bool rough_ = false;
  bool shelf_ = false;  // Level on one side and rising on the other.
  bool edge_ = false;
  Verdict verdict_;
};

}  // namespace

Verdict judge(const Task& task, const Point& point, const Scrutiny& scrutiny) {
  const std::size_t limit = task.structure.exact_gradient ? dense_variables : dense_variables / 2;
  if (!task.constrained() && !scrutiny.brief && point.x.size() > limit)
    return judge_large(task, point, scrutiny);
  return Inspection(task, point, scrutiny).run();
}

}  // namespace talweg::descent
