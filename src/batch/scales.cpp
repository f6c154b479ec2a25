// Estimating each fit's scale between solves of a block.
#include "batch/scales.hpp"

#include <algorithm>
#include <cmath>

#include "problem/noise/deviation.hpp"

namespace talweg::batch {

double ScaledSolver::scale_at(const FitBlock& block, std::size_t place, Gatherer& gatherer) {
  for (std::size_t slot = 0; slot < slots_.size(); ++slot) slots_[slot] = block.slot(slot, place);
  const std::span<const double* const> columns = gatherer.columns_at(place);
  residuals_.resize(block.points);
  double* const values = residuals_.data();
  curve_.bind(columns, block.points);
  curve_.run(slots_, {.columns = {&values, 1}});
  const NoiseModel& noise = plan_.prepared->noise;
  for (std::size_t row = 0; row < block.points; ++row) {
    const double precision = noise.precision_at(columns, row);
    const double response = columns[plan_.task.response][row];
    values[row] = precision > 0 ? (values[row] - response) * precision : unknown;
  }
  std::erase_if(residuals_, [](double residual) { return !std::isfinite(residual); });
  const std::size_t size = plan_.task.size();
  if (residuals_.size() <= size) return unknown;
  return efficient_tuning(noise.loss) *
         clipped_deviation(residuals_, size, median_deviation(residuals_, size));
}

std::span<const double> ScaledSolver::solve(BlockSolver& solver, FitBlock& block,
                                            Gatherer& gatherer) {
  // The first scale is that of the start's misfit, and the second nearly that of the noise.
  constexpr int rounds = 5;
  constexpr double most_last_change = 1.25;
  const std::size_t size = plan_.task.size();
  const std::size_t width = plan_.task.record_width();
  const std::vector<std::vector<double>> starts = block.slots;
  std::vector<double>& scales = block.slots[plan_.prepared->scale_slot()];
  scales.assign(block.fits, unknown);
  std::vector<double> before;
  for (int round = 0; round < rounds; ++round) {
    before = scales;
    for (std::size_t place = 0; place < block.fits; ++place)
      scales[place] = scale_at(block, place, gatherer);
    const std::span<const double> found = solver.solve(block);
    records_.assign(found.begin(), found.end());
    block.first_phase = FitPhase::starting;
    for (std::size_t slot = 0; slot < size; ++slot) {
      block.slots[slot].resize(block.fits);
      for (std::size_t place = 0; place < block.fits; ++place) {
        const double* record = &records_[place * width];
        const bool verified = record[FitRecord::phase] == FitPhase::verified;
        block.slots[slot][place] = verified ? record[FitRecord::point + slot] : unknown;
      }
    }
  }
  std::copy_n(starts.begin(), size, block.slots.begin());
  for (std::size_t place = 0; place < block.fits; ++place) {
    const double change = scales[place] / before[place];
    if (!(change < most_last_change && change > 1 / most_last_change))
      records_[place * width + FitRecord::phase] = FitPhase::doubtful;
  }
  return records_;
}

}  // namespace talweg::batch
