// Taking fits out of a batch's arrays.
#include "batch/gather.hpp"

#include <algorithm>
#include <array>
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

}  // namespace

Curve::Curve(const Plan& plan, const Part& part, std::size_t fit)
    : storage_(2 * part.columns.size() + 1) {
  for (std::size_t k = 0; k < part.columns.size(); ++k) {
    const Numbers own = points_of(part.columns[k], part.points, fit);
    const double* values = as_doubles(plan.on_host(own, storage_[2 * k]), storage_[2 * k + 1]);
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
  fits_.assign(fits.begin(), fits.end());
  block_.fits = fits_;
  block_.points = plan_.chosen_points.empty() ? part.points : plan_.chosen_points.size();
  block_.columns.assign(copies_.size(), {});
  unwanted_.assign(!part.mask.empty() || plan_.chooses_per_fit ? fits.size() : 0, 0);
  for (const std::size_t index : plan_.prepared->needed_columns) {
    if (index < part.columns.size()) gather_column(part, index);
  }
  if (!unwanted_.empty()) leave_out_unwanted(part);
  if (plan_.response) compute_response();
  has_own_predictor_ = std::ranges::any_of(plan_.prepared->predictors, [&](const BoundName& each) {
    return block_.varies(each.column);
  });
  shares_scattered_ = !has_own_predictor_ && any_scattered(0);

  block_.slots.resize(plan_.slots.size());
  block_.setting = {FitPhase::starting};
  for (std::size_t slot = 0; slot < block_.slots.size(); ++slot) {
    std::vector<double>& values = slot_copies_[slot];
    values.assign(1, plan_.slots[slot]);
    const std::optional<Numbers>& own = part.own[slot];
    if (own && own->type > NumberType::float32) {
      values.resize(fits.size());
      std::ranges::transform(fits, values.begin(), [&](std::size_t fit) { return (*own)[fit]; });
    } else if (own) {
      block_.slots[slot] = {*own};
      continue;
    } else if (slot < plan_.task.size() && std::isnan(values[0])) {
      values[0] = std::clamp(0.0, plan_.task.lower[slot], plan_.task.upper[slot]);
      block_.setting.first_phase = FitPhase::projecting;
    }
    block_.slots[slot] = {values, own.has_value()};
  }
  return block_;
}

void Gatherer::follow(const ExampleTable& examples, bool for_all) {
  static constexpr std::array none = {unknown};
  block_.setting = {FitPhase::projecting, examples};
  for (std::size_t slot = 0; slot < plan_.task.size(); ++slot) {
    const BlockArray& start = block_.slots[slot];
    const bool is_shared = !start.is_gathered && start.numbers.data == slot_copies_[slot].data();
    if (for_all || is_shared) block_.slots[slot] = {none};
  }
}

void Gatherer::gather_column(const Part& part, std::size_t index) {
  Numbers numbers = part.columns[index];
  const std::vector<std::size_t>& chosen = plan_.chosen_points;
  block_.columns[index] = {numbers};
  if (chosen.empty() && !plan_.response && (index != plan_.curves || unwanted_.empty())) return;
  const auto fits = block_.fits.first(numbers.size == part.points ? 1 : block_.fits.size());
  copies_[index].resize(fits.size() * block_.points);
  double* next = copies_[index].data();
  // Consecutive fits leave a card in one copy.
  const std::size_t run = fits.back() - fits[0] + 1 == fits.size() ? fits.size() : 1;
  for (std::size_t place = 0; place < fits.size(); place += run) {
    Numbers some = points_of(numbers, part.points, fits[place]);
    some.size *= run;
    plan_.on_host(some, fetched_).visit([&](const auto* curve) {
      for (const auto* end = curve + some.size; curve != end; curve += part.points) {
        if (chosen.empty()) next = std::copy_n(curve, part.points, next);
        for (const std::size_t point : chosen) *next++ = curve[point];
      }
    });
  }
  block_.columns[index] = {copies_[index], true};
}

void Gatherer::leave_out_unwanted(const Part& part) {
  const std::vector<std::size_t>& chosen = plan_.chosen_points;
  for (std::size_t place = 0; place < fits_.size(); ++place) {
    const Numbers mask = points_of(part.mask, part.points, fits_[place]);
    const std::vector<char> wanted =
        plan_.chooses_per_fit ? points_wanted(plan_, part, fits_[place]) : std::vector<char>();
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
  computed.resize(fits_.size() * block_.points);
  Evaluator evaluator(*plan_.response);
  std::vector<const double*> columns(copies_.size());
  for (std::size_t place = 0; place < fits_.size(); ++place) {
    for (std::size_t k = 0; k < columns.size(); ++k)
      columns[k] = static_cast<const double*>(block_.column(k, place).data);
    double* response = &computed[place * block_.points];
    evaluator.bind(columns, block_.points);
    evaluator.run({}, {.columns = {&response, 1}});
  }
  std::ranges::replace_if(computed, [](double y) { return !std::isfinite(y); }, too_large);
  block_.columns.back() = {computed, true};
}

std::span<const double> Gatherer::response_at(std::size_t place) {
  const Numbers response = plan_.on_host(block_.column(plan_.task.response, place), fetched_);
  return {as_doubles(response, widened_), response.size};
}

bool Gatherer::lacks_rows(std::size_t place, std::size_t rows) {
  std::size_t wanted = block_.points - (unwanted_.empty() ? 0 : unwanted_[place]);
  if (rows >= wanted) return false;
  // Only a single fit computes the weights that are a formula.
  if (const ColumnIndex column = plan_.prepared->noise.weights;
      column && *column < plan_.names.size()) {
    const Numbers weights = plan_.on_host(block_.column(*column, place), fetched_);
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
    std::vector<double> room;
    const Numbers own = block_.column(predictor.column, place);
    (predictor.column < plan_.curves ? own : plan_.on_host(own, room)).visit([&](const auto* x) {
      if (std::is_sorted(x, x + rows)) return;
      for (std::size_t row = 2; row < rows; ++row)
        turns += static_cast<std::size_t>((x[row] < x[row - 1]) != (x[row - 1] < x[row - 2]));
    });
    return 5 * turns > 2 * rows;
  });
}

}  // namespace talweg::batch
