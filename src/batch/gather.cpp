// Taking fits out of a batch's arrays.
#include "batch/gather.hpp"

#include <algorithm>
#include <cassert>
#include <cmath>

#include "eval/evaluator.hpp"
#include "problem/binding/rows.hpp"
#include "talweg/error.hpp"

namespace talweg::batch {
namespace {

// The points that the range and the condition choose in one fit, masked or not.
std::vector<char> points_wanted(const Plan& plan, const Part& part, std::size_t fit) {
  std::vector<char> wanted(part.points);
  try {
    const Rows rows = select_rows(
        Curve(plan, part, fit).data(),
        {.axes = plan.prepared->axes, .range = plan.options.range, .where = plan.options.where});
    for (std::size_t row = 0; row < rows.count; ++row) wanted[rows.number_of(row)] = 1;
  } catch (const InputError&) {
    return wanted;  // None is.
  }
  return wanted;
}

// Without a sigma or weights that only a single fit computes.
NoiseModel given_noise(const Plan& plan) {
  const NoiseModel& noise = plan.prepared->noise;
  return noise.column() < plan.names.size() ? noise : NoiseModel{.loss = noise.loss};
}

}  // namespace

Curve::Curve(const Plan& plan, const Part& part, std::size_t fit)
    : storage_(part.columns.size() + 1) {
  for (std::size_t k = 0; k < part.columns.size(); ++k) {
    const double* values = as_doubles(points_of(part.columns[k], part.points, fit), storage_[k]);
    data_.columns.push_back({plan.names[k], {values, part.points}});
  }
  if (part.mask.empty()) return;
  const Numbers mask = points_of(part.mask, part.points, fit);
  std::span<const double>& response = data_.columns[plan.curves].values;
  for (std::size_t point = 0; point < part.points; ++point)
    storage_.back().push_back(mask[point] != 0 ? unknown : response[point]);
  response = storage_.back();
}

FitBlock& Gatherer::gather(const Part& part, std::span<const std::size_t> fits) {
  assert(!fits.empty() && std::ranges::is_sorted(fits));
  block_.fits = fits.size();
  block_.points = plan_.chosen_points.empty() ? part.points : plan_.chosen_points.size();
  block_.columns.assign(copies_.size(), {});
  unwanted_.assign(!part.mask.empty() || plan_.chooses_per_fit ? fits.size() : 0, 0);
  for (const std::size_t index : plan_.prepared->needed_columns) {
    if (index < part.columns.size()) gather_column(part, fits, index);
  }
  if (!unwanted_.empty()) leave_out_unwanted(part, fits);
  if (plan_.response) compute_response();
  has_own_predictor_ = std::ranges::any_of(plan_.prepared->predictors, [&](const BoundName& each) {
    return block_.varies(block_.columns[each.column]);
  });
  shares_scattered_ = !has_own_predictor_ && any_scattered(0);

  block_.slots.resize(plan_.slots.size());
  block_.first_phase = FitPhase::starting;
  for (std::size_t slot = 0; slot < block_.slots.size(); ++slot) {
    std::vector<double>& values = block_.slots[slot];
    values.assign(part.own[slot] ? fits.size() : 1, plan_.slots[slot]);
    if (part.own[slot]) {
      part.own[slot]->visit([&](const auto* own) {
        std::ranges::transform(fits, values.begin(), [&](std::size_t fit) { return own[fit]; });
      });
    } else if (slot < plan_.task.size() && std::isnan(values[0])) {
      values[0] = std::clamp(0.0, plan_.task.lower[slot], plan_.task.upper[slot]);
      block_.first_phase = FitPhase::projecting;
    }
  }
  return block_;
}

void Gatherer::gather_column(const Part& part, std::span<const std::size_t> fits,
                             std::size_t index) {
  const Numbers& numbers = part.columns[index];
  const std::vector<std::size_t>& chosen = plan_.chosen_points;
  if (numbers.size == part.points) fits = fits.first(1);
  const bool is_masked = index == plan_.curves && !unwanted_.empty();
  if (!is_masked && chosen.empty() && fits.back() - fits[0] + 1 == fits.size()) {
    block_.columns[index] = points_of(numbers, part.points, fits[0]);
    block_.columns[index].size *= fits.size();
    return;
  }
  copies_[index].resize(fits.size() * block_.points);
  double* next = copies_[index].data();
  for (const std::size_t fit : fits) {
    points_of(numbers, part.points, fit).visit([&](const auto* curve) {
      if (chosen.empty()) next = std::copy_n(curve, part.points, next);
      for (const std::size_t point : chosen) *next++ = curve[point];
    });
  }
  block_.columns[index] = copies_[index];
}

void Gatherer::leave_out_unwanted(const Part& part, std::span<const std::size_t> fits) {
  const std::vector<std::size_t>& chosen = plan_.chosen_points;
  for (std::size_t place = 0; place < fits.size(); ++place) {
    const Numbers mask = points_of(part.mask, part.points, fits[place]);
    const std::vector<char> wanted =
        plan_.chooses_per_fit ? points_wanted(plan_, part, fits[place]) : std::vector<char>();
    for (std::size_t row = 0; row < block_.points; ++row) {
      const std::size_t point = chosen.empty() ? row : chosen[row];
      if ((mask.empty() || mask[point] == 0) && (wanted.empty() || wanted[point] != 0)) continue;
      copies_[plan_.curves][place * block_.points + row] = unknown;
      ++unwanted_[place];
    }
  }
}

// A response that is not finite where its data are is an error, not a missing value. It becomes a
// number too large to square, which sends the fit to the full solver to be refused.
void Gatherer::compute_response() {
  constexpr double too_large = 1e300;
  std::vector<double>& computed = copies_.back();
  computed.resize(block_.fits * block_.points);
  Evaluator evaluator(*plan_.response);
  for (std::size_t place = 0; place < block_.fits; ++place) {
    double* response = &computed[place * block_.points];
    evaluator.bind(columns_at(place), block_.points);
    evaluator.run({}, {.columns = {&response, 1}});
  }
  std::ranges::replace_if(computed, [](double y) { return !std::isfinite(y); }, too_large);
  block_.columns.back() = computed;
}

std::span<const double* const> Gatherer::columns_at(std::size_t place) {
  for (std::size_t k = 0; k < columns_.size(); ++k)
    columns_[k] = as_doubles(points_of(block_.columns[k], block_.points, place), widened_[k]);
  return columns_;
}

bool Gatherer::lacks_rows(std::size_t place, std::size_t rows) const {
  std::size_t wanted = block_.points - (unwanted_.empty() ? 0 : unwanted_[place]);
  if (rows >= wanted) return false;
  if (const ColumnIndex column = given_noise(plan_).weights) {
    const Numbers weights = points_of(block_.columns[*column], block_.points, place);
    for (std::size_t row = 0; row < block_.points && wanted > 0; ++row)
      wanted -= static_cast<std::size_t>(weights[row] == 0);
  }
  return rows < wanted;
}

// Numbers in random order turn at two rows in three, and those of a grid at the ends of its lines.
bool Gatherer::any_scattered(std::size_t place) const {
  constexpr std::size_t rows_looked_at = 64;
  const std::size_t rows = std::min(block_.points, rows_looked_at);
  return std::ranges::any_of(plan_.prepared->predictors, [&](const BoundName& predictor) {
    std::size_t turns = 0;
    points_of(block_.columns[predictor.column], block_.points, place).visit([&](const auto* x) {
      if (std::is_sorted(x, x + rows)) return;
      for (std::size_t row = 2; row < rows; ++row)
        turns += static_cast<std::size_t>((x[row] < x[row - 1]) != (x[row - 1] < x[row - 2]));
    });
    return 5 * turns > 2 * rows;
  });
}

double Gatherer::spread_at(std::size_t place) {
  const NoiseModel noise = given_noise(plan_);
  const std::span<const double* const> columns = columns_at(place);
  const std::span<const double> response(columns[plan_.task.response], block_.points);
  const auto first = std::ranges::find_if(response, [](double y) { return std::isfinite(y); });
  if (first == response.end()) return unknown;
  // Sums about zero would cancel under a large offset.
  double weight = 0, total = 0, squares = 0;
  for (std::size_t row = 0; row < response.size(); ++row) {
    const double precision = noise.precision_at(columns, row);
    const double excess = (response[row] - *first) * precision;
    if (!std::isfinite(excess)) continue;
    weight += precision * precision;
    total += precision * excess;
    squares += excess * excess;
  }
  const double spread = squares - total * total / weight;
  return noise.is_counting() ? spread / (*first + total / weight) : spread;
}

}  // namespace talweg::batch
