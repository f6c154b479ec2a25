// What the part of the data that is still unexplained suggests: where to look, and how fast.
#include "start/clues.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "problem/curve/misfit.hpp"
#include "start/periodogram.hpp"

namespace talweg::start {
namespace {

std::vector<double> weighted_response(const FitProblem& sample) {
  std::vector<double> values(sample.rows.count);
  for (std::size_t row = 0; row < values.size(); ++row)
    values[row] = sample.response()[row] * precision_at(sample, row);
  return values;
}

}  // namespace

Clues::Clues(const FitProblem& sample, std::size_t all_rows)
    : Clues(sample, weighted_response(sample), all_rows) {}

Clues::Clues(const FitProblem& sample, std::vector<double> residuals, std::size_t all_rows)
    : signal_(std::move(residuals)), lots_(signal_.size()), all_rows_(all_rows) {
  const std::size_t rows = signal_.size();
  std::vector<double> running_interest = signal_;
  std::ranges::nth_element(running_interest, running_interest.begin() + std::ssize(signal_) / 2);
  const double level = running_interest[rows / 2];
  const std::size_t reach =
      sample.prepared->predictors.size() == 1 ? std::min<std::size_t>(1 + rows / 300, 16) : 0;
  double total = 0;
  for (std::size_t row = 0; row < rows; ++row) {
    double excess = 0;
    for (std::size_t near = row - std::min(row, reach); near < std::min(row + reach + 1, rows);
         ++near)
      excess += signal_[near] - level;
    running_interest[row] = total += excess * excess;
  }
  for (std::size_t lot = 0, row = 0; lot < rows; ++lot) {
    const double wanted = total * (static_cast<double>(lot) + 0.5) / static_cast<double>(rows);
    while (row + 1 < rows && running_interest[row] < wanted) ++row;
    lots_[lot] = std::isnormal(total) ? row : lot;
  }
  for (std::size_t row = 0; row < rows; ++row) signal_[row] *= precision_at(sample, row);
}

std::size_t Clues::draw_row(Random& random) const {
  const std::size_t lot = random.below(lots_.size());
  return random.uniform() < 0.25 ? lot : lots_[lot];
}

double Clues::draw_cycles(NodeId key, const std::function<std::vector<double>()>& times,
                          Random& random) {
  if (partner_ > 0) return std::exchange(partner_, 0);
  const auto [known, added] = cycles_.try_emplace(key);
  if (added) {
    known->second = strongest_cycles(times(), signal_, all_rows_);
    work_ += 100 * static_cast<double>(std::min(all_rows_, 32 * signal_.size()));
  }
  const std::vector<double>& peaks = known->second;
  const double kind = random.uniform();
  if (peaks.empty() || kind < 0.2)
    return log_between(0.1, 0.25 * static_cast<double>(signal_.size()), random.uniform());
  const auto draw_peak = [&] {
    return peaks[static_cast<std::size_t>(std::pow(random.uniform(), 3) *
                                          static_cast<double>(peaks.size()))];
  };
  const double peak = draw_peak();
  if (kind < 0.6) return peak;
  // The peak of a damped or drifting wave is broad.
  if (kind < 0.7) return std::abs(peak + 0.5 * random.normal());
  // It may be a harmonic, as of a squared sine.
  const double other = draw_peak();
  if (kind < 0.84 || peak == other) return peak / (random.uniform() < 0.7 ? 2 : 3);
  // Two peaks may be the sides of a beat, or a carrier and its sideband. The next draw completes
  // the pair.
  const double apart = std::abs(peak - other);
  std::array pair =
      kind < 0.95 ? std::array{(peak + other) / 2, apart / 2} : std::array{peak, apart};
  if (random.uniform() < 0.5) std::swap(pair[0], pair[1]);
  partner_ = pair[1];
  return pair[0];
}

}  // namespace talweg::start
