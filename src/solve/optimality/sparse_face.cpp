// Newton's method, feasibility and curvature on the face of a large problem.
#include "solve/optimality/sparse_face.hpp"

#include "core/interrupt.hpp"
#include "core/random.hpp"

namespace talweg::descent {
namespace {

// E, as a share of each constraint's diagonal entry in the Schur complement.
constexpr Interval stabilizations{1e-13, 1e-8};

}  // namespace

SparseFace::SparseFace(Kkt& kkt, Vector targets, Vector multipliers)
    : multipliers(std::move(multipliers)),
      gradient(kkt.variables()),
      kkt_(kkt),
      variables_(kkt.variables()),
      targets_(std::move(targets)) {
  for (std::size_t i = 0; i < kkt.size(); ++i) {
    if (kkt.is_fixed(i)) targets_[i] = kkt.limits(i).lower;
    if (i >= variables_ && !holds(i)) this->multipliers[i - variables_] = 0;
  }
}

void SparseFace::measure(In lengths) {
  sizes_.resize(variables_);
  for (std::size_t i = 0; i < variables_; ++i) sizes_[i] = std::abs(kkt_.gradient[i]);
  kkt_.constraints.slopes.for_each([&](std::size_t j, std::size_t i, double slope) {
    sizes_[i] += std::abs(multipliers[j] * slope);
  });
  const double typical = norm(lengths) / std::sqrt(static_cast<double>(variables_));
  curvatures_.resize(variables_);
  reaches_.resize(variables_);
  for (std::size_t i = 0; i < variables_; ++i) {
    reaches_[i] = std::max(lengths[i], typical);
    curvatures_[i] = sizes_[i] / reaches_[i];
  }
  kkt_.hessian.for_each([&](std::size_t i, std::size_t j, double entry) {
    sizes_[i] += std::abs(entry) * lengths[j];
    curvatures_[i] += std::abs(entry) * reaches_[j] / reaches_[i];
    if (i == j) return;
    sizes_[j] += std::abs(entry) * lengths[i];
    curvatures_[j] += std::abs(entry) * reaches_[i] / reaches_[j];
  });
  const Vector terms = kkt_.constraints.sizes(lengths);
  for (std::size_t j = 0; j < terms.size(); ++j)
    sizes_.push_back(terms[j] + std::abs(kkt_.constraints.values[j]));
}

// Active constraints may depend on each other. A little of E then keeps their multipliers near to
// those that were given, which have the right signs (Wright's stabilized SQP, 1998).
bool SparseFace::factor(double most_shift) {
  constexpr double least_shift = 1e-11;
  // A variable with no terms of its own still needs a pivot.
  double least = 0;
  for (std::size_t i = 0; i < variables_; ++i)
    least = std::max(least, holds(i) ? 0 : curvatures_[i]);
  least = 1e-20 * magnitude(least);
  Vector compliances(multipliers.size());
  kkt_.constraints.slopes.for_each([&](std::size_t j, std::size_t i, double slope) {
    if (!holds(i) && curvatures_[i] > least) compliances[j] += slope * slope / curvatures_[i];
  });
  Vector diagonal(kkt_.size());
  for (shift_ = least_shift; shift_ <= most_shift && !interrupted();) {
    for (std::size_t i = 0; i < variables_; ++i)
      diagonal[i] = holds(i) ? infinity : shift_ * (curvatures_[i] + least);
    for (std::size_t i = variables_; i < diagonal.size(); ++i) {
      const double share = std::max(stabilization_, kkt_.is_fixed(i) ? 0 : stabilizations.lower);
      diagonal[i] = holds(i) ? share * magnitude(compliances[i - variables_]) : infinity;
    }
    const Kkt::Factor found = kkt_.factor(diagonal);
    if (found == Kkt::Factor::convex) return true;
    if (found == Kkt::Factor::indefinite || !stabilize()) shift_ *= 10;
  }
  return false;
}

bool SparseFace::stabilize() {
  if (multipliers.empty() || stabilization_ >= stabilizations.upper) return false;
  stabilization_ = 100 * std::max(stabilization_, stabilizations.lower / 10);
  return true;
}

bool SparseFace::find_step(In lengths, double most_shift) {
  kkt_.set_hessian(1, multipliers);
  measure(lengths);
  if (!factor(most_shift)) return false;
  kkt_.lagrangian_gradient(1, multipliers, gradient);
  step.resize(kkt_.size());
  for (std::size_t i = 0; i < step.size(); ++i)
    step[i] = i < variables_ ? -gradient[i] : targets_[i] - kkt_.constraints.values[i - variables_];
  if (!kkt_.solve(step)) return stabilize() && find_step(lengths, most_shift);
  move_along(multipliers, 1, In(step).subspan(variables_), multipliers);
  step.resize(variables_);
  kkt_.lagrangian_gradient(1, multipliers, gradient);
  decrease = least_decrease = 0;
  for (std::size_t i = 0; i < variables_; ++i) {
    if (holds(i)) continue;
    decrease -= gradient[i] * step[i] / 2;
    least_decrease += epsilon * epsilon / shift_ * sizes_[i] * lengths[i];
  }
  return true;
}

std::size_t SparseFace::release() {
  // A multiplier counts once it is this share of the terms that it balances.
  constexpr double least_share = 1e-13;
  Vector pulls(kkt_.size());
  symmetric_times(kkt_.hessian, step, Out(pulls).first(variables_));
  for (std::size_t i = 0; i < variables_; ++i)
    pulls[i] = -(pulls[i] + gradient[i]) / magnitude(sizes_[i]);
  kkt_.constraints.slopes.for_each([&](std::size_t j, std::size_t i, double slope) {
    pulls[variables_ + j] += multipliers[j] * std::abs(slope) / magnitude(sizes_[i]);
  });
  std::size_t count = 0;
  for (std::size_t i = 0; i < pulls.size(); ++i) {
    if (!holds(i) || kkt_.is_fixed(i)) continue;
    if ((targets_[i] == kkt_.limits(i).upper ? pulls[i] : -pulls[i]) >= -least_share) continue;
    targets_[i] = unknown;
    if (i >= variables_) multipliers[i - variables_] = 0;
    ++count;
  }
  return count;
}

std::size_t SparseFace::hold_broken(Out x) {
  Vector values(multipliers.size());
  std::size_t count = 0;
  for (std::size_t i = 0; i < kkt_.size(); ++i) {
    if (i == variables_) kkt_.values(x, values);
    double& value = i < variables_ ? x[i] : values[i - variables_];
    const double beyond = excess(value, kkt_.limits(i));
    value = std::clamp(value, kkt_.limits(i).lower, kkt_.limits(i).upper);
    const double rounding = 16 * epsilon * (i < variables_ ? reaches_[i] : sizes_[i]);
    if (holds(i) || !(std::abs(beyond) > rounding)) continue;
    targets_[i] = value;
    ++count;
  }
  return count;
}

double SparseFace::restore(Out x) const {
  constexpr int most_rounds = 12;
  constexpr double met = 1e-11;
  Vector values(multipliers.size());
  Vector gaps(kkt_.size());
  double miss = infinity;
  for (int round = 0;; ++round) {
    for (std::size_t i = 0; i < variables_; ++i)
      x[i] = std::clamp(x[i], kkt_.limits(i).lower, kkt_.limits(i).upper);
    if (values.empty()) return 0;
    kkt_.values(x, values);
    if (!all_finite(values)) return unknown;
    for (std::size_t i = 0; i < gaps.size(); ++i)
      gaps[i] = i >= variables_ && holds(i) ? targets_[i] - values[i - variables_] : 0;
    const double before = std::exchange(miss, relative_size(gaps, sizes_));
    if (miss <= 4 * epsilon || !(miss < 0.5 * before) || round == most_rounds) break;
    if (!kkt_.solve(gaps)) return unknown;
    move_along(x, 1, gaps, x);
  }
  for (std::size_t i = variables_; i < gaps.size(); ++i) {
    if (std::abs(excess(values[i - variables_], kkt_.limits(i))) > met * sizes_[i]) return unknown;
  }
  return miss <= met ? -dot(multipliers, In(gaps).subspan(variables_)) : unknown;
}

Vector SparseFace::weakest_direction() const {
  const bool convex = shift_ <= faint_curvature;
  Random random(7);
  Vector direction(kkt_.size());
  const Out move = Out(direction).first(variables_);
  for (std::size_t i = 0; i < variables_; ++i)
    move[i] = holds(i) || !(curvatures_[i] > tiny)
                  ? 0
                  : random.uniform(-1, 1) / std::sqrt(curvatures_[i]);
  double growth = 0;
  for (int round = 0; round < (convex ? 2 : 100); ++round) {
    for (std::size_t i = 0; i < direction.size(); ++i)
      direction[i] *= i < variables_ ? curvatures_[i] : 0;
    kkt_.solve(direction);
    double squares = 0;
    for (std::size_t i = 0; i < variables_; ++i) squares += curvatures_[i] * move[i] * move[i];
    growth = std::sqrt(squares);
    if (!std::isnormal(growth)) return {};
    multiply(move, 1 / growth);
    if (!convex && curvature_along(move) < -shift_ / 20) break;
  }
  direction.resize(convex && growth * faint_curvature < 1 ? 0 : variables_);
  return direction;
}

double SparseFace::curvature_along(In direction) const {
  Vector product(variables_);
  symmetric_times(kkt_.hessian, direction, product);
  return dot(direction, product);
}

double SparseFace::noise() const {
  double squares = 0;
  for (std::size_t j = 0; j < multipliers.size(); ++j)
    squares += std::pow(multipliers[j] * sizes_[variables_ + j], 2);
  return epsilon * std::sqrt(squares);
}

Indices SparseFace::idle(double noise) const {
  std::vector<char> tied(variables_);
  const bool sloped = largest(kkt_.gradient) > 0;
  kkt_.constraints.slopes.for_each([&](std::size_t j, std::size_t i, double slope) {
    if (sloped && slope != 0 && holds(variables_ + j)) tied[i] = 1;
  });
  Indices found;
  for (std::size_t i = 0; i < variables_; ++i) {
    const double reach = std::max(reaches_[i], 1.0);
    if (!holds(i) && tied[i] == 0 && curvatures_[i] * reach * reach <= noise) found.push_back(i);
  }
  return found;
}

}  // namespace talweg::descent
