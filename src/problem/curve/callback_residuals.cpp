// The residuals of a model that is a callback, with its Jacobian or with differences.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <utility>

#include "linalg/vectors.hpp"
#include "problem/curve/residuals.hpp"
#include "solve/differences/differences.hpp"
#include "solve/squares/stored_table.hpp"

namespace talweg {
namespace {

using differences::Scheme;
using linalg::In;
using linalg::Out;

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
        differencer_(descent::Box(problem.lower, problem.upper), {.by_effect = true}) {
    for (std::size_t row = 0; row < rows_; ++row) precision_[row] = precision_at(problem, row);
  }

  double fold(std::span<const double> point, Fold kind, std::span<double> triangle) override {
    if (std::isnan(cost(point))) return unknown;
    differentiate(point, kind);
    weigh(column(size_), other_);
    for (std::size_t slot = 0; slot < size_ && !plain(); ++slot)
      std::ranges::transform(column(slot), other_, column(slot).begin(), std::multiplies());
    table_.fold(point, kind, triangle);
    return latest_.cost;
  }

  void write_slopes(std::span<const double> point, Fold kind, std::span<double> table) {
    if (std::isnan(cost(point))) {
      std::ranges::fill(table, unknown);
      return;
    }
    differentiate(point, kind);
    linalg::copy(latest_.values, column(size_));
    linalg::copy(table_.entries(), table);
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
    call_model(problem_, slots_, latest_.values);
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

  void expect_noise(double deviation) override { deviation_ = deviation; }

  [[nodiscard]] double resolution() const override {
    return prepared_.callback->jacobian ? Residuals::resolution()
                                        : squares::resolution_of_differences;
  }

 private:
  struct Evaluation {
    std::vector<double> point;
    std::vector<double> values;
    double cost = unknown;
  };

  std::span<double> column(std::size_t k) { return table_.column(k); }
  [[nodiscard]] bool plain() const {
    return prepared_.noise.loss == Loss::squares && !prepared_.noise.column();
  }

  void differentiate(In point, Fold kind) {
    if (prepared_.callback->jacobian) return take_jacobian();
    take_differences(point, kind == Fold::qr ? Scheme::central : Scheme::forward);
  }

  void take_jacobian() {
    const Expansion all = expand(prepared_, slots_);
    const std::size_t count = all.values.size();
    jacobian_.resize(rows_ * count);
    prepared_.callback->jacobian(problem_.rows.column(prepared_.predictors.at(0).column),
                                 all.values, jacobian_);
    std::fill_n(table_.entries().begin(), size_ * rows_, 0.0);
    for (std::size_t k = 0; k < count; ++k) {
      const Parameter& parameter = prepared_.parameters[k];
      for (std::size_t slot = 0; slot < size_; ++slot) {
        const double slope = all.slopes.empty() ? static_cast<double>(parameter.slot == slot)
                                                : all.slopes[k * size_ + slot];
        for (std::size_t row = 0; slope != 0 && row < rows_; ++row)
          column(slot)[row] += slope * jacobian_[row * count + k];
      }
    }
  }

  void take_differences(In point, Scheme scheme) {
    const bool single = is_single_precision(latest_.values);
    const double epsilon =
        single ? std::numeric_limits<float>::epsilon() : std::numeric_limits<double>::epsilon();
    linalg::subtract(latest_.values, problem_.response(), other_);
    if (!plain()) std::ranges::transform(other_, precision_, other_.begin(), std::multiplies());
    const double misfit = linalg::dot(other_, other_);
    // With no data, as in a system of equations, the first residuals set the scale.
    if (problem_.data_squared == 0 && first_misfit_ == 0) first_misfit_ = misfit;
    const double variation = std::sqrt(std::max({problem_.data_spread, misfit, first_misfit_}));
    const auto model = [this](In at, Out values) {
      linalg::copy(at, slots_);
      call_model(problem_, slots_, values);
    };
    const double size = std::max(std::sqrt(problem_.data_squared), variation);
    differencer_.jacobian(model, point, latest_.values,
                          {.scheme = scheme,
                           .precision = epsilon,
                           .deviation = deviation_,
                           .spread = {{size, variation}},
                           .weights = plain() ? In() : precision_},
                          table_.entries().first(size_ * rows_));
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
  Evaluation latest_;
  Evaluation earlier_;
  std::vector<double> other_;
  std::vector<double> precision_;
  std::vector<double> jacobian_;
  differences::Differencer differencer_;
  double first_misfit_ = 0;
  double deviation_ = 0;
};

}  // namespace

std::unique_ptr<squares::Residuals> make_callback_residuals(const FitProblem& problem) {
  return std::make_unique<CallbackResiduals>(problem);
}

void write_callback_slopes(const FitProblem& problem, std::span<const double> x,
                           std::span<const double> point, Fold kind, std::span<double> table) {
  FitProblem bare = rows_at(problem, problem.prepared->plain, x);
  bare.rows.columns[bare.prepared->weights_column()] =
      bare.rows.storage.emplace_back(x.size(), 1.0).data();
  CallbackResiduals(bare).write_slopes(point, kind, table);
}

}  // namespace talweg
