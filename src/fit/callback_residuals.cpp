// The residuals of a model that is a callback, with its Jacobian or with differences.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <utility>

#include "fit/residuals.hpp"
#include "fit/weighting.hpp"

namespace talweg {
namespace {

// Whether the values use more than 16 bits, as round numbers do not, and none beyond a float's 24.
bool is_single_precision(std::span<const double> values) {
  std::uint64_t used = 0;
  for (const double value : values) used |= std::bit_cast<std::uint64_t>(value);
  const int spare = std::countr_zero(used);
  return spare >= 53 - 24 && spare < 53 - 16;
}

class CallbackResiduals final : public squares::Residuals {
 public:
  explicit CallbackResiduals(const FitProblem& problem)
      : problem_(problem),
        prepared_(*problem.prepared),
        rows_(problem.rows.count),
        size_(prepared_.free_count),
        slots_(problem.slots),
        table_(rows_ * (size_ + 1)),
        other_(rows_),
        precision_(rows_, 1),
        steps_(size_) {
    for (std::size_t row = 0; row < rows_; ++row) {
      if (prepared_.sigma) precision_[row] = 1 / problem.rows.columns[*prepared_.sigma][row];
      if (prepared_.weights)
        precision_[row] = std::sqrt(problem.rows.columns[*prepared_.weights][row]);
    }
  }

  double fold(std::span<const double> point, Fold kind, std::span<double> triangle) override {
    std::ranges::copy(point, slots_.begin());
    call(column(size_));
    if (!reductions().all_above(column(size_).data(), rows_, -infinity)) return unknown;
    if (prepared_.callback->jacobian) {
      take_jacobian();
    } else {
      take_differences(kind == Fold::qr);
    }
    const double cost = weigh();
    fold_stored(kind, table_.data(), rows_, size_ + 1, 1, rows_, triangle);
    return cost;
  }

  [[nodiscard]] double resolution() const override {
    return prepared_.callback->jacobian ? Residuals::resolution() : 1e-8;
  }

 private:
  std::span<double> column(std::size_t k) { return std::span(table_).subspan(k * rows_, rows_); }
  [[nodiscard]] std::span<const double> x() const {
    return problem_.rows.column(prepared_.predictors.at(0).column);
  }
  void call(std::span<double> values) {
    prepared_.callback->values(x(), expand(prepared_, slots_).values, values);
  }

  void take_jacobian() {
    const Expansion all = expand(prepared_, slots_);
    const std::size_t count = all.values.size();
    jacobian_.resize(rows_ * count);
    prepared_.callback->jacobian(x(), all.values, jacobian_);
    std::fill_n(table_.begin(), size_ * rows_, 0.0);
    for (std::size_t k = 0; k < count; ++k) {
      const PreparedParameter& parameter = prepared_.parameters[k];
      for (std::size_t slot = 0; slot < size_; ++slot) {
        const double slope = all.slopes.empty() ? static_cast<double>(parameter.slot == slot)
                                                : all.slopes[k * size_ + slot];
        for (std::size_t row = 0; slope != 0 && row < rows_; ++row)
          column(slot)[row] += slope * jacobian_[row * count + k];
      }
    }
  }

  // Calls the model with one parameter moved, and returns the move as it was rounded.
  double call_moved(std::size_t slot, double move, std::span<double> values) {
    const double centre = slots_[slot];
    slots_[slot] = std::clamp(centre + move, problem_.lower[slot], problem_.upper[slot]);
    call(values);
    return std::exchange(slots_[slot], centre) - centre;
  }

  // Writes a column of differences, and returns the weighted norm of the change in the model.
  double difference(std::size_t slot, double step, bool central) {
    const double room_above = problem_.upper[slot] - slots_[slot];
    const double room_below = slots_[slot] - problem_.lower[slot];
    central = central && step <= std::min(room_above, room_below);
    double width = call_moved(slot, step <= room_above || room_above >= room_below ? step : -step,
                              column(slot));
    if (central) width -= call_moved(slot, -step, other_);
    const std::span<const double> base = central ? other_ : column(size_);
    double squared = 0;
    for (std::size_t row = 0; row < rows_; ++row) {
      const double change = column(slot)[row] - base[row];
      squared += std::pow(change * precision_[row], 2);
      column(slot)[row] = change / width;
    }
    return std::sqrt(squared) * step / std::abs(width);
  }

  // Each step is sized to change the model by the same amount, which balances rounding against
  // curvature whatever the parameter's units or offset.
  void take_differences(bool central) {
    const bool single = is_single_precision(column(size_));
    const double epsilon =
        single ? std::numeric_limits<float>::epsilon() : std::numeric_limits<double>::epsilon();
    double misfit = 0;
    for (std::size_t row = 0; row < rows_; ++row)
      misfit += std::pow((column(size_)[row] - problem_.response()[row]) * precision_[row], 2);
    // With no data, as in a system of equations, the first residuals set the scale.
    if (problem_.data_squared == 0 && first_misfit_ == 0) first_misfit_ = misfit;
    const double variation = std::sqrt(
        std::max({problem_.data_spread, misfit, first_misfit_, epsilon * problem_.data_squared}));
    const double rounding = epsilon * std::max(std::sqrt(problem_.data_squared), variation);
    const double widening = central ? std::min(std::pow(variation / rounding, 1. / 6), 400.0) : 1;
    const double wanted = std::sqrt(rounding * variation) * widening;
    for (std::size_t slot = 0; slot < size_; ++slot) {
      const double size = std::abs(slots_[slot]);
      const double smallest = std::max(8 * epsilon * size, 1e-290);
      const double largest = (single ? 1e-2 : 1e-4) * std::max(size, 1.0);
      double step = std::clamp(
          (steps_[slot] > 0 ? steps_[slot] : std::sqrt(epsilon) * (size > 0 ? size : 1)) * widening,
          smallest, largest);
      for (int tries = 0; tries < 6; ++tries) {
        const double ratio = wanted / difference(slot, step, central);
        const double next = std::clamp(
            step * (std::isnan(ratio) ? 1e-3 : std::clamp(ratio, 1e-6, 1e6)), smallest, largest);
        const bool near = next > step / 100 && next < step * 100;
        step = next;
        if (near) break;
      }
      steps_[slot] = step / widening;
    }
  }

  // Turns the model and its derivatives into the weighted columns [J r], and returns the cost.
  double weigh() {
    double cost = 0;
    const std::span<double> factors = other_;
    for (std::size_t row = 0; row < rows_; ++row) {
      const WeightedRow<double> weighted =
          weigh_row(prepared_.loss, column(size_)[row], problem_.response()[row], precision_[row],
                    slots_.back());
      factors[row] = weighted.factor;
      column(size_)[row] = weighted.residual;
      cost += weighted.cost;
    }
    for (std::size_t slot = 0; slot < size_; ++slot)
      std::ranges::transform(column(slot), factors, column(slot).begin(), std::multiplies());
    return cost;
  }

  const FitProblem& problem_;
  const PreparedModel& prepared_;
  std::size_t rows_;
  std::size_t size_;
  std::vector<double> slots_;
  /// The columns of J, and then the model.
  std::vector<double> table_;
  std::vector<double> other_;
  std::vector<double> precision_;
  std::vector<double> jacobian_;
  std::vector<double> steps_;
  double first_misfit_ = 0;
};

}  // namespace

std::unique_ptr<squares::Residuals> make_callback_residuals(const FitProblem& problem) {
  return std::make_unique<CallbackResiduals>(problem);
}

}  // namespace talweg
