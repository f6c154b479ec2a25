// The barrier problem's Newton step, and the updates of its multipliers.
#include "solve/interior/barrier.hpp"

#include "core/interrupt.hpp"

namespace talweg::descent {
namespace {

// A linear term of this many times mu keeps a variable with one bound from running off (3.7).
constexpr double lone_bound_damping = 1e-5;
// Multipliers beyond this size are no use as a start.
constexpr double largest_estimate = 1e3;

double sum_of_sizes(In values) {
  double sum = 0;
  for (const double value : values) sum += std::abs(value);
  return sum;
}

}  // namespace

Barrier::Barrier(Kkt& kkt, In x, double mu, double push)
    : trial_residuals(kkt.size() - x.size()),
      kkt_(&kkt),
      variables_(x.size()),
      mu_(mu),
      point_(x.begin(), x.end()),
      multipliers_(trial_residuals),
      residuals_(trial_residuals) {
  for (Vector* each : {&point_, &gradient_, &diagonal_, &trial_}) each->resize(kkt.size());
  for (std::size_t i = 0; i < variables_; ++i) add_bounds(i, push);
  if (!kkt.linearize(this->x())) return;
  copy(kkt.constraints.values, Out(point_).subspan(variables_));
  for (std::size_t i = variables_; i < kkt.size(); ++i) add_bounds(i, push);
  estimate_multipliers();
}

void Barrier::add_bounds(std::size_t row, double push) {
  const auto [lower, upper] = kkt_->limits(row);
  if (kkt_->is_fixed(row)) point_[row] = lower;
  for (const double sign : {1.0, -1.0}) {
    double limit = sign > 0 ? lower : upper;
    if (std::isinf(limit) || kkt_->is_fixed(row)) continue;
    const double length = std::min(std::max(1.0, std::abs(limit)), upper - lower);
    const double reach = row < variables_ ? 0 : length;
    limit -= sign * relaxation() * reach;
    const Bound& bound =
        bounds_.emplace_back(Bound{row, sign, limit, reach, std::isinf(upper - lower)});
    if (bound.gap(point_) < push * length) point_[row] = limit + sign * push * length;
  }
}

// By least squares (36).
void Barrier::estimate_multipliers() {
  std::ranges::fill(multipliers_, 0);
  if (multipliers_.empty()) return;
  Vector solution(kkt_->size());
  move_along(Out(solution).first(variables_), -1, kkt_->gradient, solution);
  for (const Bound& bound : bounds_) solution[bound.row] += bound.sign * bound.multiplier;
  for (std::size_t i = 0; i < diagonal_.size(); ++i)
    diagonal_[i] = !kkt_->is_fixed(i) ? 1 : i < variables_ ? infinity : 0;
  kkt_->set_hessian(0, multipliers_);
  if (kkt_->factor(diagonal_) != Kkt::Factor::convex || !kkt_->solve(solution)) return;
  const In found = In(solution).subspan(variables_);
  if (largest(found) <= largest_estimate * std::max(1.0, kkt_->objective_scale()))
    copy(found, multipliers_);
}

void Barrier::seek_feasibility(double weight) {
  weight_ = weight;
  last_shift_ = 0;
  singular_steps_ = 0;
  for (Bound& bound : bounds_) bound.multiplier = std::min(bound.multiplier, largest_estimate);
}

void Barrier::move_to(const Barrier& other) {
  point_ = other.point_;
  residuals_ = other.residuals_;
}

void Barrier::reset_multipliers() {
  for (Bound& bound : bounds_)
    bound.multiplier =
        std::min(std::max(bound.multiplier, mu_ / bound.gap(point_)), largest_estimate);
  estimate_multipliers();
}

bool Barrier::linearize() {
  if (!kkt_->linearize(x())) return false;
  subtract(kkt_->constraints.values, In(point_).subspan(variables_), residuals_);
  for (std::size_t j = 0; j < residuals_.size(); ++j) {
    if (weight_ > 0) multipliers_[j] = weight_ * residuals_[j];
    gradient_[variables_ + j] = -multipliers_[j];
  }
  kkt_->lagrangian_gradient(weight_ > 0 ? 0 : 1, multipliers_, Out(gradient_).first(variables_));
  for (std::size_t i = 0; i < point_.size(); ++i) trial_[i] = kkt_->is_fixed(i) ? 0 : gradient_[i];
  for (const Bound& bound : bounds_) trial_[bound.row] -= bound.sign * bound.multiplier;
  stationarity_ = largest(trial_);
  // An entry is taken relative to its own terms once they are large. Against the mean multiplier,
  // as in (6), one that is huge would excuse all the rest.
  constexpr double large_terms = 100;
  Vector terms(point_.size(), large_terms);
  kkt_->constraints.slopes.for_each([&](std::size_t j, std::size_t i, double slope) {
    terms[i] += std::abs(multipliers_[j] * slope);
    terms[variables_ + j] += std::abs(point_[i] * slope);
  });
  infeasibility_ = 0;
  for (std::size_t j = 0; j < residuals_.size(); ++j) {
    const double rounding = 4 * epsilon * std::exchange(terms[variables_ + j], large_terms);
    infeasibility_ = std::max(infeasibility_, std::abs(residuals_[j]) - rounding);
  }
  for (const Bound& bound : bounds_) terms[bound.row] += bound.multiplier;
  relative_stationarity_ = large_terms * relative_size(trial_, terms);
  return true;
}

double Barrier::error() const {
  double error = std::max(relative_stationarity_, weight_ > 0 ? 0 : infeasibility_);
  for (const Bound& bound : bounds_) {
    const double rounding = rounding_in(bound.limit) * bound.multiplier;
    error = std::max(error, std::abs(bound.gap(point_) * bound.multiplier - mu_) - rounding);
  }
  return error;
}

void Barrier::set_mu(double mu) {
  const double before = relaxation();
  mu_ = mu;
  // A slack moves with a limit that it is near. While feasibility is sought, the limits stay.
  for (Bound& bound : bounds_) {
    const double move = weight_ > 0 ? 0 : bound.sign * (before - relaxation()) * bound.reach;
    if (move == 0) continue;
    const double gap = bound.gap(point_);
    bound.limit += move;
    if (gap > 100 * std::abs(move)) continue;
    point_[bound.row] = bound.limit + bound.sign * std::max(gap, epsilon * std::abs(bound.limit));
    residuals_[bound.row - variables_] -= move;
  }
  if (!std::exchange(has_moved_, false)) return;
  for (Bound& bound : bounds_) bound.former_ratio = bound.gap(point_) / bound.multiplier;
}

// As mu falls, the gap of an active bound shrinks, and the multiplier of an inactive one. That test
// is free of units (El-Bakry, Tapia and Zhang, 1994).
Vector Barrier::active_limits() const {
  Vector targets(point_.size(), unknown);
  for (const Bound& bound : bounds_) {
    const Interval limits = kkt_->limits(bound.row);
    const double gap = bound.gap(point_);
    if (gap / bound.multiplier < bound.former_ratio && 2 * gap < limits.upper - limits.lower)
      targets[bound.row] = bound.sign > 0 ? limits.lower : limits.upper;
  }
  return targets;
}

Barrier::Merit Barrier::merit_of(In point, double objective, In residuals) const {
  double barrier = 0;
  for (const Bound& bound : bounds_) {
    const double gap = bound.gap(point);
    barrier += (bound.alone ? lone_bound_damping * gap : 0) - std::log(gap);
  }
  if (weight_ > 0 && std::isfinite(objective)) objective = weight_ * dot(residuals, residuals) / 2;
  return {sum_of_sizes(residuals), objective + mu_ * barrier};
}

// The slacks are eliminated, which leaves the inverse of their curvature in E.
Kkt::Factor Barrier::factor(double shift, double stabilization) {
  shift_ = shift;
  stabilization_ = weight_ > 0 ? 1 / weight_ : stabilization;
  for (std::size_t i = 0; i < point_.size(); ++i) {
    const double curvature = kkt_->is_fixed(i) ? infinity : barrier_curvatures_[i] + shift;
    diagonal_[i] = i < variables_ ? curvature : 1 / curvature + stabilization_;
  }
  return kkt_->factor(diagonal_);
}

// Algorithm IC. What has been needed for some steps in a row is not tried without.
bool Barrier::find_step(double damping, Step& step) {
  constexpr int habitual = 3;
  constexpr Interval shifts{1e-20, 1e30};
  constexpr double first_shift = 1e-4;
  barrier_slopes_.assign(point_.size(), 0);
  barrier_curvatures_.assign(point_.size(), 0);
  for (const Bound& bound : bounds_) {
    const double inverse = 1 / bound.gap(point_);
    barrier_slopes_[bound.row] +=
        bound.sign * mu_ * ((bound.alone ? lone_bound_damping : 0) - inverse);
    barrier_curvatures_[bound.row] += bound.multiplier * inverse;
  }
  // Feasibility is sought by Gauss-Newton steps, which need no Hessian.
  const Vector none(weight_ > 0 ? residuals_.size() : 0);
  kkt_->set_hessian(weight_ > 0 ? 0 : 1, weight_ > 0 ? none : multipliers_);
  const double stabilization = 1e-8 * std::pow(mu_, 0.25);
  bool singular = singular_steps_ >= habitual;
  for (double shift = 0; shift < shifts.upper && !interrupted();) {
    Kkt::Factor found = factor(damping + shift, singular ? stabilization : 0);
    if (found == Kkt::Factor::convex) {
      if (solve(weight_ > 0 ? none : residuals_, step)) {
        if (!singular) singular_steps_ = 0;
        if (singular && shift == 0) ++singular_steps_;
        if (shift > 0) last_shift_ = shift;
        return true;
      }
      found = Kkt::Factor::singular;
    }
    if (found == Kkt::Factor::singular && !multipliers_.empty() && !std::exchange(singular, true))
      continue;
    if (shift == 0) {
      shift = last_shift_ == 0 ? first_shift : std::max(shifts.lower, last_shift_ / 3);
    } else {
      shift *= last_shift_ == 0 || shift > 1e5 * last_shift_ ? 100 : 8;
    }
  }
  return false;
}

bool Barrier::solve(In residuals, Step& step) {
  Vector& primal = step.primal;
  primal.resize(point_.size());
  const auto downhill = [&](std::size_t i) { return -gradient_[i] - barrier_slopes_[i]; };
  for (std::size_t i = 0; i < variables_; ++i) primal[i] = downhill(i);
  for (std::size_t j = 0, i = variables_; i < primal.size(); ++i, ++j) {
    const double curvature = barrier_curvatures_[i] + shift_;
    primal[i] = (kkt_->is_fixed(i) ? 0 : downhill(i) / curvature) - residuals[j];
  }
  // Far from the answer, a step needs no last digits.
  if (!kkt_->solve(primal, std::min(1e-10, 1e-4 * mu_))) return false;
  const Out slacks = Out(primal).subspan(variables_);
  step.multipliers.assign(slacks.begin(), slacks.end());
  kkt_->constraints.slopes.times(In(primal).first(variables_), slacks);
  for (std::size_t j = 0, i = variables_; i < primal.size(); ++i, ++j) {
    // Of the two equations that give a slack's step, the one with less cancellation serves.
    const double curvature = barrier_curvatures_[i] + shift_;
    slacks[j] = curvature > 1 ? (downhill(i) + step.multipliers[j]) / curvature
                              : slacks[j] + residuals[j] - stabilization_ * step.multipliers[j];
    if (kkt_->is_fixed(i)) slacks[j] = 0;
  }
  return true;
}

double Barrier::slope_along(const Step& step) const {
  return dot(weight_ > 0 ? gradient_ : kkt_->gradient, step.primal) +
         dot(barrier_slopes_, step.primal);
}

double Barrier::longest(const Step& step) const {
  const double kept = kept_share();
  double share = 1;
  for (const Bound& bound : bounds_) {
    const double closing = -bound.sign * step.primal[bound.row];
    if (share * closing > kept * bound.gap(point_)) share = kept * bound.gap(point_) / closing;
  }
  return share;
}

Barrier::Merit Barrier::try_step(const Step& step, double share) {
  move_along(point_, share, step.primal, trial_);
  for (const Bound& bound : bounds_) {
    if (bound.gap(trial_) <= 0)
      trial_[bound.row] = bound.limit + bound.sign * (epsilon * std::abs(bound.limit) + tiny);
  }
  const double objective = kkt_->values(In(trial_).first(variables_), trial_residuals);
  // A slack takes its constraint's value if that widens its gap, or leaves it a fair share of a
  // wide one (Byrd, Nocedal and Waltz, 2003). Otherwise the curvature of a constraint that is far
  // from its limit would count as a violation.
  constexpr double fair_share = 0.1;
  constexpr double wide_gap = 1;
  for (const Bound& bound : bounds_) {
    if (bound.row < variables_ || !bound.alone) continue;
    const double value = trial_residuals[bound.row - variables_];
    const double gap = bound.gap(trial_);
    if (bound.sign * (value - bound.limit) > (gap < wide_gap ? gap : fair_share * gap))
      trial_[bound.row] = value;
  }
  subtract(trial_residuals, In(trial_).subspan(variables_), trial_residuals);
  return merit_of(trial_, objective, trial_residuals);
}

bool Barrier::accept(const Step& step, double share) {
  // A multiplier stays within this factor of mu over its gap (16).
  constexpr double widest_departure = 1e10;
  if (!kkt_->linearize(In(trial_).first(variables_))) {
    kkt_->linearize(x());
    return false;
  }
  const auto change = [&](const Bound& bound) {
    return (mu_ - bound.multiplier * bound.sign * step.primal[bound.row]) / bound.gap(point_) -
           bound.multiplier;
  };
  const double kept = kept_share();
  double dual_share = 1;
  for (const Bound& bound : bounds_) {
    if (const double fall = -change(bound); dual_share * fall > kept * bound.multiplier)
      dual_share = kept * bound.multiplier / fall;
  }
  for (Bound& bound : bounds_) {
    const double central = mu_ / bound.gap(trial_);
    bound.multiplier = std::clamp(bound.multiplier + dual_share * change(bound),
                                  central / widest_departure, central * widest_departure);
  }
  move_along(multipliers_, share, step.multipliers, multipliers_);
  std::swap(point_, trial_);
  has_moved_ = true;
  return linearize();
}

}  // namespace talweg::descent
