// Whether the residuals of a fit look like noise.
#include "start/structure.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "core/order.hpp"
#include "expr/analysis.hpp"
#include "kernel/serial.hpp"
#include "linalg/vectors.hpp"
#include "problem/curve/curve_values.hpp"
#include "problem/curve/dynamics.hpp"

namespace talweg {
namespace {

// The mean residual in ranges of one predictor, for rows that are not in its order.
class RangeTest {
 public:
  RangeTest(std::span<const double> predictor, std::size_t rows_seen)
      : predictor_(predictor), count_(std::clamp<std::size_t>(rows_seen / 10, 2, most_ranges)) {
    double greatest = -infinity;
    for (std::size_t row = 0; row < predictor.size(); row += predictor.size() / 1024 + 1) {
      least_ = std::min(least_, predictor[row]);
      greatest = std::max(greatest, predictor[row]);
    }
    density_ = static_cast<double>(count_) / (greatest - least_);
  }

  void add(std::size_t first, std::span<const double> run, double unit) {
    const auto last = static_cast<double>(count_ - 1);
    for (std::size_t row = 0; row < run.size(); ++row) {
      const double place = (predictor_[first + row] - least_) * density_;
      Range& range = ranges_[static_cast<std::size_t>(place > 0 ? std::min(place, last) : 0)];
      const double residual = run[row] * unit;
      range = {range.rows + 1, range.sum + residual, range.squares + residual * residual};
    }
  }

  [[nodiscard]] bool fails() const {
    Range all;
    for (const Range& range : ranges_)
      all = {all.rows + range.rows, 0, all.squares + range.squares};
    double chi_square = 0;
    double freedom = 0;
    for (const Range& range : ranges_) {
      if (range.rows == 0) continue;
      const double pooled = range.rows * all.squares / all.rows;
      chi_square += range.sum * range.sum / std::max(range.squares, pooled);
      ++freedom;
    }
    return normal_score(chi_square, freedom) > 3.3 && chi_square > 0.01 * all.rows;
  }

 private:
  static constexpr std::size_t most_ranges = 32;

  struct Range {
    double rows = 0;
    double sum = 0;
    double squares = 0;
  };

  std::span<const double> predictor_;
  std::size_t count_;
  double least_ = infinity;
  double density_;
  std::array<Range, most_ranges> ranges_ = {};
};

class StructureTests {
 public:
  StructureTests(const FitProblem& problem, std::size_t rows_seen)
      : unit_(1 / std::sqrt(problem.data_squared > 0 ? problem.data_squared : 1)) {
    // The errors of an integration add up to some hundred times its tolerance.
    if (const auto& dynamics = problem.prepared->dynamics)
      rounding_ = std::max(rounding_, 100 * problem.slots[dynamics->tolerance_slot]);
    for (const BoundName& predictor : problem.prepared->predictors) {
      const std::span<const double> values = problem.rows.column(predictor.column);
      const std::span<const double> head = values.first(std::min<std::size_t>(values.size(), 1024));
      if (!std::ranges::is_sorted(head) && !std::ranges::is_sorted(head, std::greater()))
        ranges_.emplace_back(values, rows_seen);
    }
  }

  void add(std::size_t first, std::span<double> run) {
    for (RangeTest& test : ranges_) test.add(first, run, unit_);
    largest_ =
        std::max(largest_, reductions().add_serial(run.data(), run.size(), unit_, serial_.data()));
  }

  [[nodiscard]] bool is_rounding() const { return !(largest_ > rounding_); }
  [[nodiscard]] double sum_of_squares() const { return serial_[0].squares / (unit_ * unit_); }

  [[nodiscard]] bool fail() const {
    return !is_rounding() && (std::ranges::any_of(serial_, &SerialSums<double>::fails) ||
                              std::ranges::any_of(ranges_, &RangeTest::fails));
  }

 private:
  double unit_;
  double rounding_ = least_misfit;
  double largest_ = 0;
  std::array<SerialSums<double>, serial_levels> serial_ = {};
  std::vector<RangeTest> ranges_;
};

// A fast wave that the fit has missed keeps no sign for long, but it correlates each row with one
// of the next two in x, in one sign or the other.
bool oscillates(const FitProblem& problem, std::span<const double> residuals) {
  constexpr double least_score = 3.7;
  constexpr double least_correlation = 0.3;
  const std::vector<std::size_t> order = rising_order(
      problem.rows.column(problem.prepared->predictors[0].column).first(residuals.size()));
  const double unit = 1 / linalg::largest(residuals);
  return std::ranges::any_of(std::array<std::size_t, 2>{1, 2}, [&](std::size_t lag) {
    SerialSums<double> sums = {};
    for (std::size_t k = lag; k < order.size(); ++k)
      sums.add(unit * residuals[order[k - lag]], unit * residuals[order[k]]);
    return std::abs(sums.products) > std::max(least_correlation * sums.squares,
                                              least_score * std::sqrt(sums.squared_products));
  });
}

// Whether the mean square of the residuals is much of the response's own.
bool explains_little(const FitProblem& problem, double mean_square) {
  constexpr double much = 0.1;
  const auto rows = static_cast<double>(problem.row_count());
  const double variance_of_row = problem.noise().is_counting() ? problem.data_squared / rows : 1;
  return mean_square * variance_of_row > much * problem.data_spread / rows;
}

}  // namespace

bool shows_structure(const FitProblem& problem, std::span<const double> point) {
  constexpr std::size_t longest_run = 2048;
  constexpr std::size_t most_runs = 32;
  const std::size_t rows = problem.rows.count;
  const PreparedModel& model = *problem.prepared;
  const bool in_runs =
      rows > longest_run && !model.callback && is_row_by_row(model.graph, {&model.curve, 1});
  const std::size_t length = in_runs ? longest_run : rows;
  CurveValues curve(problem);
  const std::size_t runs = std::min((rows + length - 1) / length, most_runs);
  StructureTests tests(problem, std::min(rows, runs * length));
  std::vector<double> residuals(length);
  for (std::size_t k = 0; k < runs; ++k) {
    const std::size_t first = rows * k / runs;
    const auto run = std::span(residuals).first(std::min(length, rows * (k + 1) / runs - first));
    curve.loss_residuals(point, first, run);
    tests.add(first, run);
  }
  if (tests.fail()) return true;
  if (tests.is_rounding() || model.predictors.size() != 1 ||
      !explains_little(problem,
                       tests.sum_of_squares() / static_cast<double>(std::min(rows, runs * length))))
    return false;
  curve.loss_residuals(point, 0, residuals);
  return oscillates(problem, residuals);
}

bool rules_out(double chi_square, double freedom) { return exceeds_chance(chi_square, freedom); }

Misfit misfit_at(const FitProblem& problem, std::span<const double> point, double cost) {
  if (shows_structure(problem, point) ||
      (problem.remote_structure && problem.remote_structure(point)))
    return Misfit::structure;
  const double freedom =
      static_cast<double>(problem.row_count()) - static_cast<double>(point.size());
  const bool stated = problem.noise().sigma && !problem.noise().is_robust();
  return stated && rules_out(cost, freedom) ? Misfit::chi_square : Misfit::none;
}

Warning misfit_warning(Misfit misfit) {
  return {
      "poor_fit",
      {},
      misfit == Misfit::structure
          ? "The residuals show structure, so the errors are too small. The model may lack a "
            "term, the noise may be correlated, or a global search may find a lower minimum."
          : "The chi-square is too large for the stated errors, so the parameters' errors are too "
            "small. The model may be wrong, or sigma too small; if it is only relative, give "
            "1/sigma^2 as weights."};
}

}  // namespace talweg
