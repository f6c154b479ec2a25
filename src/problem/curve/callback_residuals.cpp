// The residuals of a model that is a callback, with its Jacobian or with differences.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <utility>

#include "linalg/vectors.hpp"
#include "problem/curve/residuals.hpp"
#include "solve/squares/stored_table.hpp"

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
        table_(rows_, size_),
        other_(rows_),
        precision_(rows_, 1),
        steps_(size_) {
    for (std::size_t row = 0; row < rows_; ++row) precision_[row] = precision_at(problem, row);
  }

  double fold(std::span<const double> point, Fold kind, std::span<double> triangle) override {
    if (std::isnan(cost(point))) return unknown;
    if (prepared_.callback->jacobian) {
      take_jacobian();
    } else {
      take_differences(kind == Fold::qr);
    }
    weigh(column(size_), other_);
    for (std::size_t slot = 0; slot < size_ && !plain(); ++slot)
      std::ranges::transform(column(slot), other_, column(slot).begin(), std::multiplies());
    table_.fold(point, kind, triangle);
    return latest_.cost;
  }

  [[nodiscard]] std::size_t calls_in_fold() const override {
    return prepared_.callback->jacobian ? 0 : size_ + 1;
  }

  double cost(std::span<const double> point) override {
    std::ranges::copy(point, slots_.begin());
    if (!std::ranges::equal(latest_.point, point)) std::swap(latest_, earlier_);
    if (!point.empty() && std::ranges::equal(latest_.point, point)) return latest_.cost;
    latest_.point.clear();
    latest_.values.resize(rows_);
    call(latest_.values);
    latest_.point.assign(point.begin(), point.end());
    const bool finite = reductions().all_above(latest_.values.data(), rows_, -infinity);
    return latest_.cost = finite ? weigh(other_, other_) : unknown;
  }

  double fold_by_secant(std::span<const double> point, Fold kind,
                        std::span<double> triangle) override {
    if (prepared_.noise.loss != Loss::squares || std::isnan(cost(point))) return unknown;
    weigh(other_, other_);
    table_.move_by_secant(point, other_);
    table_.fold(point, kind, triangle);
    return latest_.cost;
  }

  void expect_noise(double deviation) override {
    const double norm = deviation * std::sqrt(static_cast<double>(rows_));
    if (std::exchange(noise_, norm) != norm) std::ranges::fill(steps_, 0.0);
  }

  [[nodiscard]] double resolution() const override {
    return prepared_.callback->jacobian ? Residuals::resolution() : 1e-8;
  }

 private:
  struct Reading {
    std::vector<double> point;
    std::vector<double> values;
    double cost = unknown;
  };

  std::span<double> column(std::size_t k) { return table_.column(k); }
  [[nodiscard]] bool plain() const {
    return prepared_.noise.loss == Loss::squares && !prepared_.noise.column();
  }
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
    std::fill_n(table_.entries().begin(), size_ * rows_, 0.0);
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
    linalg::subtract(column(slot), central ? other_ : latest_.values, column(slot));
    const double change = weighted_norm(column(slot));
    linalg::multiply(column(slot), 1 / width);
    return change * step / std::abs(width);
  }

  double weighted_norm(std::span<const double> values) {
    if (plain()) return linalg::norm(values);
    std::ranges::transform(values, precision_, other_.begin(), std::multiplies());
    return linalg::norm(other_);
  }

  // Each step is sized to change the model by the same amount, which balances rounding against
  // curvature whatever the parameter's units or offset.
  void take_differences(bool central) {
    const bool single = is_single_precision(latest_.values);
    const double epsilon =
        single ? std::numeric_limits<float>::epsilon() : std::numeric_limits<double>::epsilon();
    linalg::subtract(latest_.values, problem_.response(), other_);
    const double misfit = std::pow(weighted_norm(other_), 2);
    // With no data, as in a system of equations, the first residuals set the scale.
    if (problem_.data_squared == 0 && first_misfit_ == 0) first_misfit_ = misfit;
    const double variation = std::sqrt(
        std::max({problem_.data_spread, misfit, first_misfit_, epsilon * problem_.data_squared}));
    const double rounding =
        std::max(epsilon * std::max(std::sqrt(problem_.data_squared), variation), noise_);
    const double coarseness = noise_ > 0 ? std::max(epsilon, noise_ / variation) : epsilon;
    const double widening = central ? std::min(std::pow(variation / rounding, 1. / 6), 400.0) : 1;
    const double wanted = std::sqrt(rounding * variation) * widening;
    for (std::size_t slot = 0; slot < size_; ++slot) {
      const double size = std::abs(slots_[slot]);
      const double smallest = std::max(8 * epsilon * size, 1e-290);
      const double largest =
          std::clamp(std::sqrt(coarseness) * 30, 1e-4, 0.1) * std::max(size, 1.0);
      double step = std::clamp(
          (steps_[slot] > 0 ? steps_[slot] : std::sqrt(coarseness) * (size > 0 ? size : 1)) *
              widening,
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

  // Writes the factor on each row's derivatives and then its residual, and returns the cost.
  double weigh(std::span<double> residuals, std::span<double> factors) {
    if (plain()) {
      linalg::subtract(latest_.values, problem_.response(), residuals);
      return linalg::dot(residuals, residuals);
    }
    double cost = 0;
    for (std::size_t row = 0; row < rows_; ++row) {
      const WeightedRow<double> weighted = prepared_.noise.weigh(
          latest_.values[row], problem_.response()[row], precision_[row], problem_.loss_scale());
      factors[row] = weighted.factor;
      residuals[row] = weighted.residual;
      cost += weighted.cost;
    }
    return cost;
  }

  const FitProblem& problem_;
  const PreparedModel& prepared_;
  std::size_t rows_;
  std::size_t size_;
  std::vector<double> slots_;
  squares::StoredTable table_;
  /// The model at the last two points, since a step that fails is followed by the one before it.
  Reading latest_;
  Reading earlier_;
  std::vector<double> other_;
  std::vector<double> precision_;
  std::vector<double> jacobian_;
  std::vector<double> steps_;
  double first_misfit_ = 0;
  /// The norm of the noise in the weighted model, beyond rounding.
  double noise_ = 0;
};

}  // namespace

std::unique_ptr<squares::Residuals> make_callback_residuals(const FitProblem& problem) {
  return std::make_unique<CallbackResiduals>(problem);
}

}  // namespace talweg
