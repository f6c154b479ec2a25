// Some fits of a batch as a block, with their points chosen and their masks applied.
#include "batch/gather.hpp"

#include <algorithm>
#include <cmath>

#include "eval/evaluator.hpp"
#include "problem/binding/rows.hpp"
#include "talweg/error.hpp"

namespace talweg::batch {
namespace {

// The points that the range and the condition choose in one fit, masked or not.
std::vector<char> points_wanted(const Plan& plan, const BatchData& data, std::size_t fit) {
  std::vector<char> wanted(data.points);
  try {
    const Rows rows = select_rows(
        Curve(plan, data, fit).data(),
        {.axes = plan.prepared->axes, .range = plan.options.range, .where = plan.options.where});
    for (std::size_t row = 0; row < rows.count; ++row) wanted[rows.number_of(row)] = 1;
  } catch (const InputError&) {
    return wanted;  // None is: the single fit will say why.
  }
  return wanted;
}

}  // namespace

FitBlock& Gatherer::gather(const BatchData& data, std::span<const std::size_t> fits) {
  data_ = &data;
  fits_ = fits;
  unbroken_ = fits.back() - fits.front() + 1 == fits.size();
  block_.fits = fits.size();
  block_.points = plan_.chosen_points.empty() ? data.points : plan_.chosen_points.size();
  const std::vector<Numbers> columns = columns_of(data);
  block_.columns.assign(columns.size() + 1, {});
  columns_.resize(columns.size() + 1);
  const std::size_t response = data.columns.size();
  const bool masks = !data.mask.empty() || plan_.chooses_per_fit;
  for (const std::size_t index : plan_.prepared->needed_columns)
    if (index < columns.size()) gather_column(index, columns[index], masks && index == response);
  unwanted_.clear();
  if (masks) leave_out_unwanted(columns_[response]);
  if (plan_.response) compute_response();
  gather_slots();
  return block_;
}

void Gatherer::gather_column(std::size_t index, const Numbers& numbers, bool copy) {
  const std::size_t points = data_->points;
  const bool varies = numbers.size > points;
  const std::vector<std::size_t>& chosen = plan_.chosen_points;
  if (!copy && chosen.empty() && (unbroken_ || !varies)) {
    block_.columns[index] =
        varies ? numbers.part(fits_[0] * points, fits_.size() * points) : numbers;
    return;
  }
  const std::span<const std::size_t> fits = varies ? fits_ : fits_.first(1);
  columns_[index].resize(fits.size() * block_.points);
  double* next = columns_[index].data();
  for (const std::size_t fit : fits) {
    points_of(numbers, points, fit).visit([&](const auto* curve) {
      if (chosen.empty()) next = std::copy_n(curve, points, next);
      for (const std::size_t point : chosen) *next++ = curve[point];
    });
  }
  block_.columns[index] = columns_[index];
}

void Gatherer::leave_out_unwanted(std::span<double> response) {
  const std::vector<std::size_t>& chosen = plan_.chosen_points;
  unwanted_.assign(fits_.size(), 0);
  for (std::size_t place = 0; place < fits_.size(); ++place) {
    const Numbers mask = points_of(data_->mask, data_->points, fits_[place]);
    const std::vector<char> wanted =
        plan_.chooses_per_fit ? points_wanted(plan_, *data_, fits_[place]) : std::vector<char>();
    for (std::size_t row = 0; row < block_.points; ++row) {
      const std::size_t point = chosen.empty() ? row : chosen[row];
      if ((mask.empty() || mask[point] == 0) && (wanted.empty() || wanted[point] != 0)) continue;
      response[place * block_.points + row] = unknown;
      ++unwanted_[place];
    }
  }
}

// A response that is not finite where its data are is an error, not a missing value. It becomes a
// number too large to square, which sends the fit to the single solver to be refused.
void Gatherer::compute_response() {
  std::vector<double>& computed = columns_.back();
  computed.resize(block_.fits * block_.points);
  std::vector<std::vector<double>> storage;
  Evaluator evaluator(*plan_.response);
  for (std::size_t place = 0; place < block_.fits; ++place) {
    const std::vector<const double*> columns = columns_at(block_, place, storage);
    double* response = &computed[place * block_.points];
    evaluator.bind(columns, block_.points);
    evaluator.run({}, {.columns = {&response, 1}});
    std::replace_if(
        response, response + block_.points, [](double y) { return !std::isfinite(y); }, 1e300);
  }
  block_.columns.back() = computed;
}

void Gatherer::gather_slots() {
  slots_.resize(plan_.slots.size());
  block_.slots.resize(plan_.slots.size());
  block_.first_phase = FitPhase::starting;
  for (std::size_t slot = 0; slot < slots_.size(); ++slot) {
    const std::size_t own = std::ranges::find(plan_.own_slots, slot) - plan_.own_slots.begin();
    std::vector<double>& values = slots_[slot];
    values.assign(1, plan_.slots[slot]);
    if (own < plan_.own_slots.size()) {
      const std::size_t starts = data_->starts.size();
      const Numbers& given = (own < starts ? data_->starts[own] : data_->fix[own - starts]).values;
      values.resize(fits_.size());
      given.visit([&](const auto* numbers) {
        std::ranges::transform(fits_, values.begin(),
                               [&](std::size_t fit) { return numbers[fit]; });
      });
    } else if (slot < plan_.task.size() && std::isnan(values[0])) {
      values[0] = std::clamp(0.0, plan_.task.lower[slot], plan_.task.upper[slot]);
      block_.first_phase = FitPhase::projecting;
    }
    block_.slots[slot] = values;
  }
}

bool Gatherer::lacks_rows(std::size_t place, std::size_t rows) const {
  std::size_t wanted = block_.points - (unwanted_.empty() ? 0 : unwanted_[place]);
  if (rows < wanted && plan_.prepared->noise.weights) {
    const Numbers weights =
        points_of(block_.columns[*plan_.prepared->noise.weights], block_.points, place);
    for (std::size_t row = 0; row < block_.points && wanted > 0; ++row)
      wanted -= static_cast<std::size_t>(weights[row] == 0);
  }
  return rows < wanted;
}

std::vector<const double*> columns_at(const FitBlock& block, std::size_t place,
                                      std::vector<std::vector<double>>& storage) {
  storage.resize(block.columns.size());
  std::vector<const double*> columns(block.columns.size());
  for (std::size_t k = 0; k < columns.size(); ++k)
    columns[k] = as_doubles(points_of(block.columns[k], block.points, place), storage[k]);
  return columns;
}

}  // namespace talweg::batch
