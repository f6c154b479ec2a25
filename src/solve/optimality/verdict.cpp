// The second-order conditions for a minimum (Nocedal and Wright, section 12.5), checked on a dense
// Hessian or, for many variables, on its products.
#include "solve/optimality/verdict.hpp"

#include "core/random.hpp"
#include "solve/optimality/face.hpp"
#include "solve/optimality/probe.hpp"
#include "solve/task/curvature.hpp"
#include "solve/task/kkt.hpp"

namespace talweg::descent {
namespace {

// A share of the variables' sizes, or of the largest move, that counts.
constexpr double appreciable = 1e-4;
// A change of this many times the rounding error is surely more than that.
constexpr double sure_change = 1e3;

// The Hessian, reduced to the face that the point rests on, gives a set of axes. Along a curved one
// the Newton step must be negligible and the values must fit the model. Along a singular one the
// valley is followed until it rises or falls.
class DenseCheck {
 public:
  DenseCheck(const Task& task, const Point& at, const VerdictSettings& settings)
      : task_(task),
        at_(at),
        settings_(settings),
        probe_(task, at, settings),
        face_(task, at, settings.lengths),
        step_(at.x) {}

  Verdict run() {
    verdict_.multipliers = face_.multipliers;
    verdict_.violation = face_.violation;
    if (settings_.effort == Effort::brief || feasible()) verdict_.finding = examine();
    if (!task_.constrained()) verdict_.hessian = std::move(face_.hessian);
    return std::move(verdict_);
  }

 private:
  [[nodiscard]] bool feasible() const { return face_.violation <= feasibility_tolerance; }

  Finding examine() {
    if (task_.constrained()) {
      direct_.at = [this](Out x) {
        const double correction = face_.restore(x);
        return std::isnan(correction) ? infinity : probe_.value_at(x) + correction;
      };
      if (const double base = direct_.at(step_); std::isfinite(base)) direct_.base = base;
    }
    find_axes();
    if (allows_symmetry()) find_level_axes();
    verdict_.decrease = newton_step(face_.gradient);
    const bool stationary = probe_.is_stationary(step_, verdict_.decrease);
    if (settings_.effort == Effort::brief) return examine_briefly(stationary && feasible());
    if (!stationary) return Finding::unfinished;
    const bool all_fit = fits_model_at_once();
    for (std::size_t k = 0; k < axes_.rows && !all_fit; ++k) {
      if (k >= singular_ && probe_.fits_model(axis(k))) continue;
      if (falls_along(axis(k), k < singular_)) return reason_for_fall(axis(k));
    }
    if (falls_between_axes() || falls_off_face()) return Finding::saddle;
    verdict_.level = !verdict_.undetermined.empty();
    if (probe_.at_edge) return Finding::edge;
    if (probe_.nonsmooth && axes_.rows > 1) return Finding::nonsmooth;
    return is_level_outwards() ? Finding::flat : judge_level_variables();
  }

  // One pair of values can serve for all the axes, where no kink can lie between them.
  bool fits_model_at_once() {
    if (singular_ > 0 || axes_.rows < 2 || task_.structure.opaque || task_.structure.piecewise)
      return false;
    std::vector<Axis> all(axes_.rows);
    for (std::size_t k = 0; k < all.size(); ++k) all[k] = axis(k);
    return probe_.fits_model(all);
  }

  Finding examine_briefly(bool settled) {
    if ((singular_ > 0 && !allows_symmetry()) || std::isnan(verdict_.decrease))
      return Finding::unfinished;
    if (!settled) {
      Vector x = at_.x;
      move_along(x, 1, step_, x);
      const double found = direct_.at(x);
      // The decrease over a very short step may be lost in cancellation.
      const bool short_step = relative_size(step_, settings_.lengths) <= 1e-6;
      if (found <= direct_.base - verdict_.decrease / 4 + 8 * probe_.noise() ||
          (short_step && !feasible() && std::isfinite(found))) {
        verdict_.lower = std::move(x);
      }
      if (!verdict_.lower.empty() || !short_step || !feasible()) return Finding::unfinished;
    }
    for (std::size_t k = 0; k < axes_.rows; ++k) {
      if (k < singular_ ? !is_symmetry(axis(k)) : !probe_.fits_model(axis(k)))
        return Finding::unfinished;
    }
    if (falls_between_axes() || falls_off_face()) return Finding::saddle;
    verdict_.level = !verdict_.undetermined.empty();
    return Finding::minimum;
  }

  // From values alone, the full check of a singular Hessian takes some tens of n² calls. In many
  // variables the brief one therefore passes directions of symmetry, such as a cluster's rotations.
  [[nodiscard]] bool allows_symmetry() const {
    constexpr std::size_t few_variables = 12;
    return settings_.effort == Effort::brief && !task_.constrained() &&
           at_.x.size() > few_variables &&
           std::ranges::none_of(face_.free, [&](auto i) { return has_negligible_derivatives(i); });
  }

  // A slight curvature may be only the error of the differences, so the values must bear it out.
  void find_level_axes() {
    constexpr double slight = 1e-3;
    for (std::size_t k = singular_; k < axes_.rows && curvatures_[k] < slight; ++k) {
      if (!probe_.fits_model(axis(k))) singular_ = k + 1;
    }
    std::fill_n(curvatures_.begin(), singular_, 0);
  }

  // Whether the objective falls on neither side, and behaves alike on both.
  bool is_symmetry(const Axis& axis) {
    constexpr double stride = 1e-2;  // Of the variables' sizes.
    const std::optional<Sides> sides = probe_.scan_both(axis, direct_);
    if (!sides || (*sides)[0].trend != (*sides)[1].trend) return false;
    Vector x = at_.x;
    move_along(x, stride / relative_size(axis.direction, settings_.lengths), axis.direction, x);
    const double rise = valley_value(x) - direct_.base;
    const double margin = sure_change * probe_.noise();
    if (rise <= margin) verdict_.note_undetermined(axis.direction, settings_.lengths, appreciable);
    return rise >= -margin;
  }

  // A well-conditioned Hessian needs no eigenvectors: any conjugate axes will do.
  void find_axes() {
    constexpr double least_pivot = 1e-4;
    Matrix factor = face_.reduced_hessian();
    bool definite = factor_cholesky(factor, least_pivot);
    for (std::size_t k = 0; k < factor.rows; ++k)
      definite = definite && factor(k, k) * factor(k, k) > least_pivot;
    if (definite) {
      axes_ = std::move(face_.basis);
      for (std::size_t k = 0; k < factor.rows; ++k) {
        for (std::size_t j = 0; j < k; ++j) {
          if (factor(k, j) != 0) move_along(axes_[k], -factor(k, j), axes_[j], axes_[k]);
        }
        multiply(axes_[k], 1 / factor(k, k));
      }
      curvatures_.assign(factor.rows, 1);
      return;
    }
    Spectrum spectrum = spectrum_of(face_.reduced_hessian());
    axes_ = product(spectrum.vectors, face_.basis);
    curvatures_ = std::move(spectrum.values);
    // Curvature at the level of the Hessian's own error predicts nothing.
    const double relative_error = task_.structure.exact_hessian ? 1e-9 : 1e-6;
    const double error = relative_error * std::max(1.0, largest(curvatures_));
    singular_ = std::ranges::count_if(curvatures_, [&](double value) { return !(value > error); });
    for (double& value : Out(curvatures_).first(singular_)) value = value > -error ? 0 : value;
  }

  [[nodiscard]] Axis axis(std::size_t k) const {
    return {axes_[k], dot(axes_[k], face_.gradient), curvatures_[k]};
  }

  // Sets `step_` to the Newton step along the curved axes, and returns its predicted decrease.
  double newton_step(In gradient) {
    std::ranges::fill(step_, 0);
    double decrease = 0;
    for (std::size_t k = singular_; k < axes_.rows; ++k) {
      const double slope = dot(axes_[k], gradient);
      move_along(step_, -slope / curvatures_[k], axes_[k], step_);
      decrease += slope * slope / curvatures_[k] / 2;
    }
    return decrease;
  }

  // The value at the bottom of the valley, found by Newton steps along the curved axes.
  double valley_value(Out x) {
    double found = direct_.at(x);
    if (singular_ == axes_.rows) return found;
    Vector slope(x.size());
    double decrease = infinity;
    for (int round = 0; round < 30 && std::isfinite(found); ++round) {
      face_.slope_at(x, slope);
      task_.box.drop_held(x, slope, slope);
      const double before = std::exchange(decrease, newton_step(slope));
      if (decrease <= std::max(probe_.noise(), 1e-3 * std::abs(found - direct_.base))) return found;
      if (!(decrease < 0.7 * before)) break;
      move_along(x, 1, step_, x);
      found = direct_.at(x);
    }
    return found < direct_.base || std::isnan(found) ? found : infinity;
  }

  // If it is level instead, notes the variables that move along the axis.
  bool falls_along(const Axis& axis, bool singular) {
    scanned_ = true;
    probe_.measure_noise();
    Profile profile = direct_;
    if (singular) {
      Vector x = at_.x;
      profile = {[this](Out y) { return valley_value(y); },
                 std::min(profile.base, valley_value(x))};
    }
    const std::optional<Sides> sides = probe_.scan_both(axis, profile);
    if (!sides) return true;
    const auto level = [&](Side side) {
      return side.trend == Trend::level ||
             (singular && side.trend != Trend::rises && side.level_for > appreciable);
    };
    if (std::ranges::none_of(*sides, level)) return false;
    one_sided_ = one_sided_ || probe_.is_tail(axis, *sides, profile);
    verdict_.note_undetermined(axis.direction, settings_.lengths, appreciable);
    return false;
  }

  // A fall that the slope accounts for only means that the method has further to go.
  [[nodiscard]] Finding reason_for_fall(const Axis& axis) {
    Vector lower = verdict_.lower;
    subtract(lower, at_.x, step_);
    const double decrease = direct_.base - direct_.at(lower);
    const bool sloped = axis.curvature >= 0 && -dot(face_.gradient, step_) > 0.1 * decrease;
    return sloped ? Finding::unfinished : Finding::saddle;
  }

  // Where several axes are singular, the objective may fall only between them, as x*y*z does.
  bool falls_between_axes() {
    Random random(3);
    for (int trial = 0; trial < 6 && singular_ > 1; ++trial) {
      Vector mixture(at_.x.size());
      for (std::size_t k = 0; k < singular_; ++k) {
        const double weight = trial == 0 ? 1 : random.normal();
        move_along(mixture, weight / relative_size(axes_[k], settings_.lengths), axes_[k], mixture);
      }
      if (!probe_.scan_both({mixture}, direct_)) return true;
    }
    return false;
  }

  // A slight slope against a bound may be only error, with lower values inside. And a constraint
  // that only touches its limit, with no slope of its own, does not really hold the point.
  bool falls_off_face() {
    const double slight = 1e-7 * (std::abs(at_.value) + std::abs(settings_.first_value));
    for (std::size_t i = 0; i < at_.x.size() && !task_.box.open(); ++i) {
      if (task_.box.fixes(i) || std::ranges::binary_search(face_.free, i)) continue;
      if (std::abs(face_.gradient[i]) * settings_.lengths[i] > slight) continue;
      Vector inwards(at_.x.size());
      inwards[i] = face_.gradient[i] > 0 ? 1 : -1;
      if (probe_.scan({inwards}, 1, direct_).trend == Trend::falls) return true;
    }
    if (largest(face_.multipliers) == 0) return false;
    Vector x(at_.x.size());
    for (const std::size_t i : face_.free)
      x[i] = -at_.gradient[i] * settings_.lengths[i] * settings_.lengths[i];
    if (largest(x) == 0) return false;
    move_along(at_.x, 1e-5 / relative_size(x, settings_.lengths), x, x);
    task_.box.clamp(x);
    const double margin = 1e6 * rounding_in(at_.value);
    if (violation_at(task_, x) > 0 || !(task_.objective.value(x) < at_.value - margin))
      return false;
    verdict_.lower = std::move(x);
    return true;
  }

  // Where an objective has saturated, as a logistic loss does, it may be level only along the ray
  // from the origin, and rise along every axis.
  bool is_level_outwards() {
    if (!scanned_ || task_.structure.piecewise || task_.constrained()) return false;
    Vector outwards(at_.x.size());
    for (const std::size_t i : face_.free)
      outwards[i] = task_.box.blocks(i, at_.x[i], at_.x[i]) ? 0 : at_.x[i];
    if (largest(outwards) == 0 || probe_.scan_far(outwards, 1) != Trend::level) return false;
    // One that depends only on ratios is level inwards too.
    move_along(at_.x, -0.999, outwards, outwards);
    const double margin =
        sure_change * probe_.noise() + 1e-9 * std::abs(settings_.first_value - at_.value);
    return direct_.at(outwards) > at_.value + margin;
  }

  [[nodiscard]] bool has_negligible_derivatives(std::size_t i) const {
    // It acts through a constraint, unless the objective has no slope at all.
    if (face_.ties(i) && largest(at_.gradient) > 0) return false;
    double effect = std::abs(at_.gradient[i]);
    for (const std::size_t j : face_.free)
      effect += std::abs(face_.hessian(i, j)) * settings_.lengths[j];
    return effect * settings_.lengths[i] <= 1e4 * probe_.noise();
  }

  // Level directions are harmless if each of their variables has an effect when it moves alone.
  Finding judge_level_variables() {
    if (!verdict_.level) return Finding::minimum;
    Indices idle;
    for (const std::size_t i : face_.free) {
      if (std::ranges::binary_search(verdict_.undetermined, i) && has_negligible_derivatives(i)) {
        idle.push_back(i);
      } else if (!task_.constrained() && !task_.structure.piecewise) {
        // On a tail, derivatives that seem large beside a guessed size have no effect on values.
        Vector direction(at_.x.size());
        const double size = direction[i] = settings_.lengths[i];
        const Axis alone{direction, at_.gradient[i] * size, face_.hessian(i, i) * size * size};
        if (probe_.fits_model(alone)) continue;
        const std::optional<Sides> sides = probe_.scan_both(alone, direct_);
        if (!sides) return Finding::saddle;
        if (std::ranges::count(*sides, Trend::level, &Side::trend) == 2) idle.push_back(i);
      }
    }
    if (idle.empty())
      return one_sided_ && !task_.structure.piecewise ? Finding::flat : Finding::minimum;
    std::size_t movable = 0;
    for (std::size_t i = 0; i < at_.x.size(); ++i) movable += task_.box.fixes(i) ? 0 : 1;
    return probe_.judge_idle(idle, idle.size() < movable || task_.constrained());
  }

  const Task& task_;
  const Point& at_;
  const VerdictSettings& settings_;
  Probe probe_;
  Verdict& verdict_ = probe_.verdict;
  Profile& direct_ = probe_.direct;
  Face face_;
  Vector step_;
  Matrix axes_;  // The singular ones first.
  Vector curvatures_;
  std::size_t singular_ = 0;
  bool scanned_ = false;    // Some axis did not fit the model.
  bool one_sided_ = false;  // Some axis is level on one side, and rises on the other.
};

// In memory linear in the variables, and without constraints. Conjugate gradients find the Newton
// step, which must be negligible; run again on a random right side, they meet any direction that
// does not curve upwards.
Finding examine_large(const Task& task, const Point& at, In lengths, Probe& probe) {
  Curvature curvature(task, at, lengths);
  Vector work(at.x.size());
  const auto falls_along = [&](In direction) {
    if (dot(direction, direction) == 0) return false;
    curvature.times(direction, work);
    const Axis axis{direction, dot(at.gradient, direction), dot(direction, work)};
    return !probe.fits_model(axis) && !probe.scan_both(axis, probe.direct);
  };
  {
    // A few products usually show that there is further to go, and spare the rest.
    Curvature::Solution newton;
    for (const std::size_t products : {std::size_t{10}, Curvature::most_products}) {
      newton = curvature.minimize(at.gradient, {1e-5, products});
      if (std::isnan(newton.decrease) || !probe.is_stationary(newton.step, newton.decrease))
        return Finding::unfinished;
      if (newton.finished) break;
    }
    if (falls_along(newton.nonpositive)) return Finding::saddle;
    if (falls_along(newton.step)) return Finding::unfinished;
  }
  curvature.fill_randomly(work);
  for (std::size_t i = 0; i < work.size() && curvature.uneven(); ++i)
    work[i] *= std::sqrt(curvature.diagonal()[i]);
  const double reduction = 0.01 / std::sqrt(static_cast<double>(work.size()));
  if (falls_along(curvature.minimize(work, {reduction, 100}).nonpositive)) return Finding::saddle;
  if (probe.at_edge) return Finding::edge;
  if (probe.nonsmooth) return Finding::nonsmooth;

  const Indices& idle = curvature.idle();
  if (idle.empty()) return Finding::minimum;
  probe.verdict.level = true;
  std::ranges::fill(work, 0);
  for (const std::size_t i : idle) work[i] = std::copysign(lengths[i], at.x[i]);
  const std::optional<Sides> sides = probe.scan_both({work}, probe.direct);
  if (!sides) return Finding::saddle;
  if (std::ranges::count(*sides, Trend::rises, &Side::trend) == 2) return Finding::minimum;
  probe.verdict.undetermined = idle;
  return probe.judge_idle(idle, idle.size() < at.x.size());
}

}  // namespace

void Verdict::note_undetermined(In direction, In lengths, double share) {
  const double least = share * relative_size(direction, lengths);
  for (std::size_t i = 0; i < direction.size(); ++i) {
    if (std::abs(direction[i]) > least * lengths[i] && std::ranges::count(undetermined, i) == 0)
      undetermined.push_back(i);
  }
  std::ranges::sort(undetermined);
}

Verdict judge(const Task& task, const Point& point, const VerdictSettings& settings) {
  if (task.kkt != nullptr) return judge_sparse(task, point, settings);
  if (task.constrained() && point.x.size() > dense_variables) {
    const std::unique_ptr<Kkt> kkt = Kkt::of(task, point.x);
    if (kkt) return judge_sparse(task.with(*kkt), point, settings);
  }
  const std::size_t limit = task.structure.exact_gradient ? dense_variables : dense_variables / 2;
  if (task.constrained() || settings.effort == Effort::brief || point.x.size() <= limit)
    return DenseCheck(task, point, settings).run();
  Probe probe(task, point, settings);
  probe.verdict.finding = examine_large(task, point, settings.lengths, probe);
  return std::move(probe.verdict);
}

}  // namespace talweg::descent
