// The test for lack of fit: an analysis of variance of the weighted residuals, in which the rows
// that have the same predictors form a class. Under least squares that is the usual F test against
// pure error, and under other losses it is the same test of their Pearson residuals or their pulls.
#include "fit/inference/replicates.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

#include "core/random.hpp"
#include "problem/curve/curve_values.hpp"
#include "problem/noise/quantiles.hpp"

namespace talweg {
namespace {

// The predictors of each row.
class RowKeys {
 public:
  explicit RowKeys(const FitProblem& block) : count_(block.rows.count) {
    for (const BoundName& predictor : block.prepared->predictors)
      columns_.push_back(block.rows.columns[predictor.column]);
  }

  /// For each row, the first that has the same predictors; or nothing, if it finds none repeated.
  /// Long data in no order are judged by a sample, which by the birthday bound shows repeats
  /// wherever a third of the rows have a twin, but for a chance in a million.
  [[nodiscard]] std::vector<std::size_t> first_of_each() const {
    constexpr std::size_t long_data = 20'000;
    constexpr double sampled_per_root = 10;
    if (columns_.empty() || is_strictly_ordered()) return {};
    if (count_ > long_data) {
      const double gap = std::sqrt(static_cast<double>(count_)) / sampled_per_root;
      Random random(0);
      std::vector<std::size_t> sample;
      for (std::size_t row = 0; row < count_;
           row += 1 + static_cast<std::size_t>(-gap * std::log1p(-random.uniform())))
        sample.push_back(row);
      if (classes(sample.size(), [&](std::size_t k) { return sample[k]; }).empty()) return {};
    }
    return classes(count_, [](std::size_t row) { return row; });
  }

 private:
  [[nodiscard]] bool is_strictly_ordered() const {
    const std::span first(columns_[0], count_);
    return std::ranges::adjacent_find(first, std::greater_equal()) == first.end() ||
           std::ranges::adjacent_find(first, std::less_equal()) == first.end();
  }

  [[nodiscard]] bool are_equal(std::size_t a, std::size_t b) const {
    return std::ranges::all_of(columns_, [&](const double* each) { return each[a] == each[b]; });
  }

  // Fibonacci hashing, whose high bits are the good ones.
  [[nodiscard]] std::uint64_t hash(std::size_t row) const {
    constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    std::uint64_t mixed = 0;
    for (const double* column : columns_) {
      mixed ^= std::bit_cast<std::uint64_t>(column[row] + 0.0);
      mixed = (mixed ^ std::rotr(mixed, 29)) * golden_ratio;
    }
    return mixed;
  }

  template <class RowAt>
  [[nodiscard]] std::vector<std::size_t> classes(std::size_t count, RowAt row_at) const {
    constexpr std::size_t empty = std::numeric_limits<std::size_t>::max();
    std::vector<std::size_t> table(std::bit_ceil(2 * count), empty);
    const int shift = std::countl_zero(static_cast<std::uint64_t>(table.size() - 1));
    std::vector<std::size_t> firsts(count);
    bool repeats = false;
    for (std::size_t k = 0; k < count; ++k) {
      const std::size_t row = row_at(k);
      std::size_t place = hash(row) >> shift;
      while (table[place] != empty && !are_equal(table[place], row))
        place = (place + 1) & (table.size() - 1);
      if (table[place] == empty) table[place] = row;
      firsts[k] = table[place];
      repeats = repeats || firsts[k] != row;
    }
    return repeats ? firsts : std::vector<std::size_t>();
  }

  std::vector<const double*> columns_;
  std::size_t count_;
};

// A callback or a running sum may give rows with the same predictors different values.
bool curve_repeats(const FitProblem& block, std::span<const double> point,
                   std::span<const std::size_t> firsts) {
  if (!block.prepared->callback && !block.prepared->reads_across_rows) return true;
  const std::vector<double> curve = CurveValues(block).at(point);
  for (std::size_t row = 0; row < curve.size(); ++row) {
    if (curve[row] != curve[firsts[row]]) return false;
  }
  return true;
}

struct SumsOfSquares {
  /// Of the residuals' means in the classes, and of the residuals about those means.
  double between = 0;
  double within = 0;
  std::size_t classes = 0;
};

void add_squares(const FitProblem& block, std::span<const double> point,
                 std::span<const std::size_t> firsts, SumsOfSquares& sums) {
  std::vector<double> residuals(block.rows.count);
  CurveValues(block).loss_residuals(point, 0, residuals);
  const auto first_of = [&](std::size_t row) { return firsts.empty() ? row : firsts[row]; };
  std::vector<double> moments(residuals.size());
  std::vector<double> weights(residuals.size());
  for (std::size_t row = 0; row < residuals.size(); ++row) {
    const double precision = precision_at(block, row);
    moments[first_of(row)] += precision * residuals[row];
    weights[first_of(row)] += precision * precision;
  }
  for (std::size_t row = 0; row < residuals.size(); ++row) {
    const double mean = precision_at(block, row) * moments[first_of(row)] / weights[first_of(row)];
    sums.between += mean * mean;
    sums.within += std::pow(residuals[row] - mean, 2);
    sums.classes += first_of(row) == row ? 1 : 0;
  }
}

std::optional<HypothesisTest> lack_of_fit(const FinishedFit& fit) {
  const JointProblem joint = fit.joint();
  const auto point_of = [&](std::size_t k) { return joint.layout.part_of(fit.solution.point, k); };
  std::vector<std::vector<std::size_t>> firsts;
  for (std::size_t k = 0; k < fit.blocks.size(); ++k) {
    const auto& own = firsts.emplace_back(RowKeys(fit.blocks[k]).first_of_each());
    if (!own.empty() && !curve_repeats(fit.blocks[k], point_of(k), own)) return {};
  }
  if (std::ranges::all_of(firsts, [](const auto& own) { return own.empty(); })) return {};
  SumsOfSquares sums;
  double rounding = 0;
  for (std::size_t k = 0; k < fit.blocks.size(); ++k) {
    add_squares(fit.blocks[k], point_of(k), firsts[k], sums);
    rounding +=
        std::pow(least_deviation(fit.blocks[k]), 2) * static_cast<double>(fit.blocks[k].rows.count);
  }
  // Rows that were only copied show no pure error.
  const std::size_t rank = fit.solution.determination.rank;
  if (sums.classes <= rank || !(sums.within > rounding)) return {};
  const auto freedom = static_cast<double>(sums.classes - rank);
  const auto pure_freedom = static_cast<double>(joint.row_count() - sums.classes);
  const double ratio = sums.between / freedom / (sums.within / pure_freedom);
  return HypothesisTest{"", ratio, sums.classes - rank, pure_freedom,
                        chance_above(ratio, freedom, pure_freedom)};
}

std::optional<Interval> range_of_sole_predictor(const FitProblem& block) {
  if (block.prepared->predictors.size() != 1) return {};
  const std::span<const double> x = block.rows.column(block.prepared->predictors[0].column);
  Interval range = {x[0], x[0]};
  for (const double value : x) range = {std::min(range.lower, value), std::max(range.upper, value)};
  return range;
}

}  // namespace

void examine_predictors(const FinishedFit& fit, FitResult& result) {
  for (std::size_t k = 0; k < fit.blocks.size(); ++k) {
    FitResult& part = result.groups.empty() ? result : result.groups[k];
    part.fitted_range = range_of_sole_predictor(fit.blocks[k]);
  }
  // With errors in x, equal values of x are no replicates, and correlated rows no independent ones.
  if (result.converged() && fit.blocks[0].noise().is_per_row())
    result.lack_of_fit = lack_of_fit(fit);
}

}  // namespace talweg
