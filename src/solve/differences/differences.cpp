// Finite differences of a vector function: the choice of each step, and the Jacobian from them.
#include "solve/differences/differences.hpp"

#include <cassert>
#include <numeric>

namespace talweg::differences {
namespace {

constexpr double shortest_step = 1e-290;  // Its reciprocal is finite, with room to spare.

// Leaves room for two steps to one side, from anywhere between the bounds.
double widest_step(Interval side) { return (side.upper - side.lower) / 4; }

// The least change of a value, relative to that value, that stands clear of rounding error.
double clear_response(Scheme scheme, double precision) {
  if (scheme == Scheme::forward) return 30 * precision;
  if (scheme == Scheme::central) return std::min(1e5 * precision, 1e-4);
  return 0.3 * precision / step_share(scheme, precision);
}

}  // namespace

double step_share(Scheme scheme, double precision) {
  if (scheme == Scheme::forward) return std::sqrt(precision);
  static const double usual = std::cbrt(epsilon);
  return (scheme == Scheme::curvature ? 2 : 1) *
         (precision == epsilon ? usual : std::cbrt(precision));
}

// The arguments of one Jacobian, and where each column lies.
struct Differencer::Call : Request {
  const Code& code;
  In x;
  In values;
  Out entries;
  std::span<const std::size_t> starts;
  std::span<const std::int32_t> rows;
  double share = step_share(scheme, precision);
  double least_response = clear_response(scheme, precision);

  [[nodiscard]] std::size_t start(std::size_t j) const {
    return rows.empty() ? j * values.size() : starts[j];
  }
  [[nodiscard]] Out column(std::size_t j) const {
    return entries.subspan(start(j), start(j + 1) - start(j));
  }
  // The row of the k-th entry in column j.
  [[nodiscard]] std::size_t row(std::size_t j, std::size_t k) const {
    return rows.empty() ? k : rows[starts[j] + k];
  }
  // The slopes of the chords to the values `there`, where variable j is moved by `offset`.
  void chords(std::size_t j, In there, double offset, Out slopes) const {
    const double inverse = 1 / offset;
    for (std::size_t k = 0; k < slopes.size(); ++k)
      slopes[k] = (there[row(j, k)] - values[row(j, k)]) * inverse;
  }
};

Differencer::Differencer(descent::Box box, Options options)
    : box_(std::move(box)), options_(std::move(options)) {
  assert(std::ranges::is_sorted(options_.column));
}

// Each group takes, greedily, the remaining columns that share no row.
std::size_t Differencer::group_count(std::size_t size) {
  if (!groups_.empty()) return groups_.size();
  Indices left;
  for (std::size_t j = 0; j < size; ++j) {
    if (!box_.fixes(j)) (options_.row.empty() ? groups_.emplace_back() : left).push_back(j);
  }
  if (left.empty()) return groups_.size();
  starts_.assign(size + 1, 0);
  for (const std::int32_t j : options_.column) ++starts_[j + 1];
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  Indices taken_by(std::ranges::max(options_.row) + 1);
  while (!left.empty()) {
    Indices& group = groups_.emplace_back();
    std::erase_if(left, [&](std::size_t j) {
      const auto rows = std::span(options_.row).subspan(starts_[j], starts_[j + 1] - starts_[j]);
      const auto taken = [&](std::int32_t i) { return taken_by[i] == groups_.size(); };
      if (std::ranges::any_of(rows, taken)) return false;
      for (const std::int32_t i : rows) taken_by[i] = groups_.size();
      group.push_back(j);
      return true;
    });
  }
  return groups_.size();
}

inline double Differencer::length(In x, std::size_t j) const {
  const double measured = variables_[j].length;
  if (!options_.by_effect)
    return std::max(std::abs(x[j]), measured > 0 ? measured : typical_size(j));
  return measured > 0 ? measured : x[j] != 0 ? std::abs(x[j]) : typical_size(j);
}

double Differencer::planned_step(const Call& call, std::size_t j) const {
  if (!call.steps.empty()) return call.steps[j];
  if (!options_.by_effect) return call.share * length(call.x, j);
  constexpr double first_share_in_noise = 1e-3;
  const double known = variables_[j].precision;
  const double first_share = call.deviation > 0 ? first_share_in_noise : call.share;
  const double share = known > 0 ? step_share(call.scheme, known) : first_share;
  // A step spans several of the variable's own last digits.
  return std::max(share * length(call.x, j), 8 * call.precision * std::abs(call.x[j]));
}

// The move that x makes, after rounding, to a side with room for two such steps.
double Differencer::offset_inside(std::size_t j, double step) const {
  const Interval side = box_[j];
  const double x = x_[j];
  step = std::copysign(std::min(std::max(std::abs(step), shortest_step), widest_step(side)), step);
  if (descent::excess(x + 2 * step, side) != 0) step = -step;
  if (x + step != x) return (x + step) - x;
  return std::nextafter(x, x < side.upper ? infinity : -infinity) - x;
}

// Moves each pending group by its offsets, and calls `use(j, values)` for each of its columns.
template <class Use>
void Differencer::evaluate(const Call& call, In offsets, const Use& use) {
  constexpr std::size_t most_points_at_once = 64;
  const std::size_t rows = call.values.size();
  const std::size_t batch = options_.evaluate_many ? most_points_at_once : 1;
  for (std::size_t first = 0; first < pending_.size(); first += batch) {
    const auto groups =
        std::span(pending_).subspan(first, std::min(batch, pending_.size() - first));
    points_.clear();
    samples_.resize(groups.size() * rows);
    for (const Indices* group : groups) {
      for (const std::size_t j : *group)
        x_[j] = std::clamp(x_[j] + offsets[j], box_[j].lower, box_[j].upper);
      if (options_.evaluate_many) {
        points_.insert(points_.end(), x_.begin(), x_.end());
      } else {
        call.code(x_, samples_);
      }
      for (const std::size_t j : *group) x_[j] = call.x[j];
    }
    if (options_.evaluate_many) options_.evaluate_many(points_, samples_);
    for (std::size_t g = 0; g < groups.size(); ++g) {
      for (const std::size_t j : *groups[g]) use(j, In(samples_).subspan(g * rows, rows));
    }
  }
}

// Asks `prepare` of every column whether it needs a trial, and lists the groups in which one does.
template <class Test>
void Differencer::select(const Test& prepare) {
  pending_.clear();
  for (const Indices& group : groups_) {
    if (std::ranges::count_if(group, prepare) > 0) pending_.push_back(&group);
  }
}

void Differencer::jacobian(const Code& code, In x, In values, const Request& request, Out entries) {
  if (std::exchange(deviation_, request.deviation) != request.deviation) forget();
  variables_.resize(x.size());
  offsets_.resize(x.size());
  x_.assign(x.begin(), x.end());
  const bool finite = all_finite(values);
  if (!finite || group_count(x.size()) < x.size()) std::ranges::fill(entries, finite ? 0 : unknown);
  if (!finite) return;
  const Call call = {request, code, x, values, entries, starts_, options_.row};
  assert(entries.size() == call.start(x.size()));
  take_first_side(call);
  if (request.scheme != Scheme::forward) take_second_side(call);
}

// Forward differences, each taken again while its step turns out far from the right one.
void Differencer::take_first_side(const Call& call) {
  select([&](std::size_t j) {
    offsets_[j] = offset_inside(j, planned_step(call, j));
    variables_[j].failures = 0;
    return true;
  });
  for (int trial = 1; !pending_.empty(); ++trial) {
    evaluate(call, offsets_, [&](std::size_t j, In there) {
      const Out slopes = call.column(j);
      call.chords(j, there, offsets_[j], slopes);
      In weighted = slopes;
      if (!call.weights.empty()) {
        scratch_.resize(slopes.size());
        std::ranges::transform(call.weights, slopes, scratch_.begin(), std::multiplies());
        weighted = scratch_;
      }
      variables_[j].slope_norm = slopes.size() == 1 ? std::abs(weighted[0]) : norm(weighted);
    });
    if (options_.by_effect && !call.spread) measure_terms(call);
    const auto revise = [&](std::size_t j) {
      const double step = next_step(call, j, trial);
      if (step != 0) offsets_[j] = offset_inside(j, step);
      return step != 0;
    };
    std::erase_if(pending_,
                  [&](auto* group) { return std::ranges::count_if(*group, revise) == 0; });
  }
}

// Improves each slope to that of the parabola through a third point: the opposite one, or else one
// twice as far out. Where neither is defined, the forward difference stands.
void Differencer::take_second_side(const Call& call) {
  second_offsets_.resize(call.x.size());
  std::ranges::fill(call.curvatures, 0);
  for (Variable& variable : variables_) variable.forward = std::isfinite(variable.slope_norm);
  for (const double ratio : {-1.0, 2.0}) {
    if (std::ranges::none_of(variables_, &Variable::forward)) break;
    select([&](std::size_t j) {
      const double moved = call.x[j] + ratio * offsets_[j];
      const bool wanted = variables_[j].forward && descent::excess(moved, box_[j]) == 0;
      second_offsets_[j] = wanted ? moved - call.x[j] : 0;
      return wanted;
    });
    evaluate(call, second_offsets_, [&](std::size_t j, In there) {
      if (second_offsets_[j] == 0) return;
      const Out slopes = call.column(j);
      scratch_.resize(slopes.size());
      call.chords(j, there, second_offsets_[j], scratch_);
      if (!all_finite(scratch_)) return;
      variables_[j].forward = false;
      const double gap = second_offsets_[j] - offsets_[j];
      const double share = offsets_[j] / gap;
      for (std::size_t k = 0; k < slopes.size() && !call.curvatures.empty(); ++k)
        call.curvatures[call.start(j) + k] = 2 * (scratch_[k] - slopes[k]) / gap;
      for (std::size_t k = 0; k < slopes.size(); ++k)
        slopes[k] -= share * (scratch_[k] - slopes[k]);
    });
  }
}

// The step with which column j should be taken again; 0 if it will do.
double Differencer::next_step(const Call& call, std::size_t j, int trial) {
  constexpr int most_failures = 4;
  constexpr int most_trials_by_effect = 6;
  constexpr double retreat = 1e-3;
  int& failures = variables_[j].failures;
  // Outside the domain, the other side is tried, and then both with a far shorter step.
  if (!std::isfinite(variables_[j].slope_norm))
    return ++failures >= most_failures ? 0 : -offsets_[j] * (failures % 2 == 0 ? retreat : 1);
  if (!call.steps.empty() || failures > 1) return 0;
  if (!options_.by_effect) return next_step_by_size(call, j, trial);
  return trial < most_trials_by_effect ? next_step_by_effect(call, j) : 0;
}

double Differencer::next_step_by_size(const Call& call, std::size_t j, int trial) {
  const double step = std::abs(offsets_[j]);
  const In slopes = call.column(j);
  double response = 0;  // The largest change of a value, relative to that value.
  for (std::size_t k = 0; k < slopes.size(); ++k) {
    const double own = std::abs(slopes[k] * step / call.values[call.row(j, k)]);
    if (own > response) response = own;
  }
  if (response > call.least_response && call.x[j] != 0) return 0;
  // Zero says nothing of a variable's units, but a steep response shows that they are small.
  constexpr double far_smaller = 1e-3;
  const double unit = step / response;
  if (call.scheme == Scheme::forward && trial == 1 && call.x[j] == 0 && unit > 0 &&
      unit < far_smaller * length(call.x, j)) {
    variables_[j].length = typical_share * unit;
    return planned_step(call, j);
  }
  // A step whose effect is lost in rounding is lengthened: a tiny start may only have meant zero.
  const double wanted = call.least_response;
  if (response > wanted || step > 0.99 * call.share * std::max(std::abs(call.x[j]), 1.0)) return 0;
  const double growth = std::clamp(2 * std::sqrt(wanted / response), 4.0, 32.0);
  const double longer = offset_inside(j, growth * offsets_[j]);
  return std::abs(longer) > step ? longer : 0;
}

// The length is the move that would change the rows by as much as they vary.
double Differencer::next_step_by_effect(const Call& call, std::size_t j) {
  constexpr double tolerated_ratio = 100;
  constexpr double most_change = 1e6;
  const std::size_t count = call.column(j).size();
  Spread spread = call.spread.value_or(Spread());
  if (!call.spread) {
    for (std::size_t k = 0; k < count; ++k) {
      const auto [size, least] = row_spreads_[call.row(j, k)];
      spread.size += size * size;
      spread.variation += std::pow(first_values_[call.row(j, k)], 2) + least * least;
    }
    spread = {std::sqrt(spread.size), std::sqrt(std::min(spread.variation, spread.size))};
  }
  if (!(spread.size > 0)) return 0;
  const double variation = std::max(spread.variation, std::sqrt(call.precision) * spread.size);
  const double noise = call.deviation * std::sqrt(static_cast<double>(count)) / variation;
  Variable& variable = variables_[j];
  variable.precision = std::max(call.precision * spread.size / variation, noise);
  const double share = step_share(call.scheme, variable.precision);
  // A variable with little or no effect must not be moved far.
  const double limit = std::clamp(30 * std::sqrt(std::max(call.precision, noise)), 1e-4, 0.1);
  const double longest = limit * std::max(std::abs(call.x[j]), typical_size(j));
  const double before = std::abs(offsets_[j]);
  const double ideal = std::clamp(share * variation / variable.slope_norm, before / most_change,
                                  before * most_change);
  variable.length = std::min(ideal, longest) / share;
  const double step = offset_inside(j, std::copysign(planned_step(call, j), offsets_[j]));
  const double ratio = std::abs(step) / before;
  return ratio > tolerated_ratio || ratio < 1 / tolerated_ratio ? step : 0;
}

// A row is taken as the sum of the terms slope·x. An offset swells the largest of them, so the
// smallest shows how much the row varies.
void Differencer::measure_terms(const Call& call) {
  if (first_values_.empty()) first_values_.assign(call.values.begin(), call.values.end());
  row_spreads_.resize(call.values.size());
  std::ranges::transform(call.values, row_spreads_.begin(),
                         [](double value) { return Spread{std::abs(value)}; });
  for (std::size_t j = 0; j < call.x.size(); ++j) {
    const In slopes = call.column(j);
    for (std::size_t k = 0; k < slopes.size(); ++k) {
      const double term = std::abs(slopes[k] * call.x[j]);
      if (!(term > 0 && term < infinity)) continue;
      auto& [size, least] = row_spreads_[call.row(j, k)];
      size += term;
      least = least > 0 ? std::min(least, term) : term;
    }
  }
}

void Differencer::along(const Code& code, In x, In values, In direction, double precision,
                        Out derivative) {
  variables_.resize(x.size());
  double size = 0;
  for (std::size_t j = 0; j < x.size(); ++j) {
    // Most entries are ruled out by |x| alone, which is no more than the length.
    const double move = std::abs(direction[j]);
    if (!options_.by_effect && move <= size * std::abs(x[j])) continue;
    if (!box_.fixes(j)) size = std::max(size, move / length(x, j));
  }
  std::ranges::fill(derivative, 0);
  if (size == 0) return;
  const double step = step_share(Scheme::forward, precision) / size;

  // Parts of the direction that would cross a bound are taken backwards, in a second difference.
  Vector moved(x.size());
  Vector changed(values.size());
  for (const double sign : {1.0, -1.0}) {
    if (box_.open() && sign < 0) break;
    move_along(x, sign * step, direction, moved);
    for (std::size_t j = 0; j < x.size() && !box_.open(); ++j) {
      const bool crosses = descent::excess(x[j] + step * direction[j], box_[j]) != 0;
      if (crosses != (sign < 0)) moved[j] = x[j];
    }
    if (std::ranges::equal(moved, x)) continue;
    box_.clamp(moved);
    code(moved, changed);
    subtract(changed, values, changed);
    move_along(derivative, sign / step, changed, derivative);
  }
}

}  // namespace talweg::differences
