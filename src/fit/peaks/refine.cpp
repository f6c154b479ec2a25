// Levenberg-Marquardt on a sum of lines. The cost and the gradient are exact, but JᵀJ takes in each
// line only over its core. That leaves the minimum where it is, and keeps the time of a step nearly
// proportional to the rows.
#include "fit/peaks/refine.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/interrupt.hpp"
#include "eval/evaluator.hpp"
#include "fit/peaks/skyline.hpp"

namespace talweg::peak_search {
namespace {

constexpr std::size_t block_rows = 128;
constexpr int held_slot = -1;

class SumOfLines {
 public:
  SumOfLines(const Window& window, std::vector<Line> lines)
      : window_(window),
        compiled_(window.family.compiled()),
        evaluator_(compiled_.program),
        lines_(std::move(lines)) {
    number_parameters();
    const std::size_t most_columns = lines_.size() * compiled_.slots.size() + window.basis.size();
    near_.values.resize((most_columns + 1) * block_rows);
    far_.values.resize(most_columns * block_rows);
  }

  [[nodiscard]] int size() const { return static_cast<int>(start_.size()); }
  [[nodiscard]] int first_coefficient() const { return size() - std::ssize(window_.basis); }
  [[nodiscard]] const std::vector<double>& start() const { return start_; }
  // The limits of kernel/lm.hpp.
  [[nodiscard]] double lower(int i) const { return limits_[i].lower; }
  [[nodiscard]] double upper(int i) const { return limits_[i].upper; }
  [[nodiscard]] double damped(int i) const { return i < first_coefficient() ? 1 : 0; }

  const std::vector<Line>& lines_at(std::span<const double> point) {
    for (std::size_t k = 0; k < lines_.size(); ++k) {
      for (const Slot slot : compiled_.slots) {
        if (places_[k][slot] != held_slot) lines_[k][slot] = point[places_[k][slot]];
      }
    }
    return lines_;
  }

  /// Writes the triangle of [J r] and the residuals, and returns the cost.
  double evaluate(std::span<const double> point, std::span<double> gram,
                  std::span<double> residual) {
    std::ranges::fill(gram, 0.0);
    spans_.clear();
    for (const Line& line : lines_at(point))
      spans_.emplace_back(window_.family.core(line), window_.family.reach(line));
    for (std::size_t done = 0; done < window_.rows.size(); done += block_rows) {
      const std::size_t first = window_.rows.first + done;
      const RowRange block = {first, std::min(first + block_rows, window_.rows.end)};
      const std::span<double> remainder = residual.subspan(done, block.size());
      std::ranges::copy(window_.target.subspan(done, block.size()), remainder.begin());
      near_.places.clear();
      far_.places.clear();
      subtract_lines(block, remainder);
      subtract_baseline(block, point, remainder);
      fold(block, remainder, gram);
    }
    double check = 0;
    for (int i = 0; i < size(); ++i) check += gram[packed(i, i)];
    return std::isfinite(check) ? gram.back() : unknown;
  }

 private:
  struct Columns {
    std::vector<double> values;
    /// The parameter that each column belongs to.
    std::vector<int> places;

    double* at(std::size_t column) { return &values[column * block_rows]; }
    double* add(int place) {
      places.push_back(place);
      return at(places.size() - 1);
    }
  };

  int add_parameter(double value, Interval limits) {
    start_.push_back(std::clamp(value, limits.lower, limits.upper));
    limits_.push_back(limits);
    return size() - 1;
  }

  // Numbering the lines by where their cores end gives the lowest skyline.
  void number_parameters() {
    const Family& family = window_.family;
    std::vector<std::size_t> order(lines_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {},
                             [&](std::size_t k) { return family.core(lines_[k]).upper; });
    const auto add = [&](std::size_t k, Slot slot) {
      return add_parameter(lines_[k][slot],
                           family.limits(lines_[k], slot, window_.spectrum, window_.rows));
    };
    places_.resize(lines_.size());
    for (const std::size_t k : order) {
      for (const Slot slot : compiled_.slots)
        places_[k][slot] = family.shared[slot] ? held_slot : add(k, slot);
    }
    for (const Slot slot : compiled_.slots) {
      if (!family.shared[slot] || window_.holds_shared || lines_.empty()) continue;
      const int place = add(0, slot);
      for (auto& places : places_) places[slot] = place;
    }
    for (const BasisCurve& curve : window_.basis) add_parameter(0, curve.limits);
  }

  void subtract_lines(RowRange block, std::span<double> remainder) {
    const double* x = &window_.spectrum.x[block.first];
    const auto meets = [&](Interval span) {
      return span.lower <= x[block.size() - 1] && span.upper >= x[0];
    };
    std::array<double, block_rows> values;
    std::array<double, block_rows> unwanted;
    std::array<double*, slot_count> outputs = {values.data()};
    evaluator_.bind({&x, 1}, block.size());
    for (std::size_t k = 0; k < lines_.size(); ++k) {
      if (!meets(spans_[k].second)) continue;
      Columns& columns = meets(spans_[k].first) ? near_ : far_;
      for (std::size_t j = 0; j < compiled_.slots.size(); ++j) {
        const int place = places_[k][compiled_.slots[j]];
        outputs[j + 1] = place == held_slot ? unwanted.data() : columns.add(place);
      }
      evaluator_.run(lines_[k], {.columns = outputs});
      for (std::size_t row = 0; row < block.size(); ++row) remainder[row] -= values[row];
    }
  }

  void subtract_baseline(RowRange block, std::span<const double> point,
                         std::span<double> remainder) {
    int place = first_coefficient();
    for (const auto& [rows, values, limits] : window_.basis) {
      if (rows.first < block.end && rows.end > block.first) {
        double* column = near_.add(place);
        std::fill_n(column, block.size(), 0.0);
        for (std::size_t row = std::max(rows.first, block.first);
             row < std::min(rows.end, block.end); ++row) {
          column[row - block.first] = values[row - rows.first];
          remainder[row - block.first] -= point[place] * values[row - rows.first];
        }
      }
      ++place;
    }
  }

  void fold(RowRange block, std::span<double> remainder, std::span<double> gram) {
    const std::span<const double> precision = block.of(window_.spectrum.precision);
    const bool weighted = std::ranges::any_of(precision, [](double value) { return value != 1; });
    const auto weigh = [&](double* column) {
      if (weighted)
        std::transform(precision.begin(), precision.end(), column, column, std::multiplies());
    };
    double* misfit = near_.add(size());
    std::ranges::transform(remainder, misfit, std::negate());
    weigh(remainder.data());
    const std::size_t count = near_.places.size();
    for (std::size_t j = 0; j < count; ++j) weigh(near_.at(j));
    triangle_.resize(triangle_size(count));
    fold_stored(Fold::gram, near_.at(0), block.size(), count, 1, block_rows, triangle_);
    for (std::size_t j = 0; j < count; ++j) {
      for (std::size_t i = 0; i <= j; ++i) {
        const auto [low, high] = std::minmax(near_.places[i], near_.places[j]);
        gram[packed(low, high)] += (low == high && i != j ? 2 : 1) * triangle_[packed(i, j)];
      }
    }
    weigh(misfit);
    for (std::size_t j = 0; j < far_.places.size(); ++j) {
      gram[packed(far_.places[j], size())] +=
          std::transform_reduce(misfit, misfit + block.size(), far_.at(j), 0.0);
    }
  }

  const Window& window_;
  const LineProgram& compiled_;
  Evaluator evaluator_;
  std::vector<Line> lines_;
  /// Where each slot of each line lies in the point.
  std::vector<std::array<int, slot_count>> places_;
  std::vector<double> start_;
  std::vector<Interval> limits_;
  /// Each line's core and reach.
  std::vector<std::pair<Interval, Interval>> spans_;
  Columns near_;
  Columns far_;
  std::vector<double> triangle_;
};

}  // namespace

LineFit refine(const Window& window, std::vector<Line> lines, Effort effort) {
  SumOfLines sum(window, std::move(lines));
  const int size = sum.size();
  std::vector<double> gram(triangle_size(size + 1));
  std::vector<double> trial_gram = gram;
  std::vector<double> work = gram;
  std::vector<double> residual(window.rows.size());
  std::vector<double> trial_residual = residual;
  const auto model_of = [&](std::vector<double>& triangle) {
    return SkylineModel{{size, triangle.data(), work.data(), 1e-13}};
  };
  const std::vector<double>& start = sum.start();
  LmState<double, std::vector<double>> state = {start, start, start, start, start};

  if (!window.basis.empty() && !std::isnan(sum.evaluate(start, gram, residual))) {
    for (int i = 0; i < size; ++i) state.penalty[i] = -sum.damped(i);
    model_of(gram).solve(state.penalty, state.step);
    for (int i = 0; i < size; ++i)
      state.trial[i] = std::clamp(start[i] + state.step[i], sum.lower(i), sum.upper(i));
  }

  const LmSettings<double> settings = {.max_iterations = infinity, .epsilon = 0x1p-52};
  lm_begin(state, size, 1e-3, true);
  for (int count = 0; count < effort.evaluations && state.outcome == LmOutcome::running; ++count) {
    if (lm_judge(state, size, sum.evaluate(state.trial, trial_gram, trial_residual))) {
      std::swap(gram, trial_gram);
      std::swap(residual, trial_residual);
    }
    if (state.outcome != LmOutcome::running || count + 1 == effort.evaluations || interrupted())
      break;
    SkylineModel model = model_of(gram);
    lm_propose(state, model, sum, settings);
    const double worth = effort.worth * state.cost / static_cast<double>(window.rows.size());
    if (std::abs(state.predicted_decrease) < worth * std::min(1.0, 1e-2 / state.damping)) break;
  }
  return {sum.lines_at(state.point),
          {state.point.begin() + sum.first_coefficient(), state.point.end()},
          std::move(residual),
          state.cost};
}

}  // namespace talweg::peak_search
