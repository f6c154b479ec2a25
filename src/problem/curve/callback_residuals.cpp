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
        table_(prepared_.callback->jacobian ? 0 : rows_, size_),
        other_(rows_),
        precision_(plain() ? 0 : rows_),
        differencer_(descent::Box(problem.lower, problem.upper), {.by_effect = true}) {
    for (std::size_t row = 0; row < precision_.size(); ++row)
      precision_[row] = precision_at(problem, row);
  }

  double fold(std::span<const double> point, Fold kind, std::span<double> triangle) override {
    if (std::isnan(cost(point))) return unknown;
    if (prepared_.callback->jacobian) {
      fold_given_jacobian(kind, triangle);
    } else {
      take_differences(point, kind, table_.entries());
      weigh_table(0, table_.entries());
      table_.fold(point, kind, triangle);
    }
    return latest_.cost;
  }

  void write_slopes(std::span<const double> point, Fold kind, std::span<double> table) {
    if (std::isnan(cost(point))) {
      std::ranges::fill(table, unknown);
      return;
    }
    if (prepared_.callback->jacobian) {
      copy_slopes(call_jacobian(), 0, table);
    } else {
      take_differences(point, kind, table);
    }
    linalg::copy(latest_.values, table.last(rows_));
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
    return latest_.cost = latest_cost();
  }

  double fold_by_secant(std::span<const double> point, Fold kind,
                        std::span<double> triangle) override {
    if (prepared_.noise.loss != Loss::squares || std::isnan(cost(point))) return unknown;
    weigh(0, other_, other_);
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

  [[nodiscard]] bool plain() const {
    return prepared_.noise.loss == Loss::squares && !prepared_.noise.column();
  }

  // Work on the rows goes a part at a time, which stays in the cache.
  [[nodiscard]] std::size_t part_rows() const { return std::max<std::size_t>(512, 8 * size_); }

  double latest_cost() {
    double total = 0;
    for (std::size_t first = 0; first < rows_; first += part_rows()) {
      const Out room = Out(other_).first(std::min(part_rows(), rows_ - first));
      if (!reductions().all_above(&latest_.values[first], room.size(), -infinity)) return unknown;
      total += weigh(first, room, room);
    }
    return total;
  }

  Expansion call_jacobian() {
    Expansion all = expand(prepared_, slots_);
    jacobian_.resize(rows_ * all.values.size());
    prepared_.callback->jacobian(problem_.rows.column(prepared_.predictors.at(0).column),
                                 all.values, jacobian_);
    return all;
  }

  // Here and below, a table holds [J r] by columns, for the rows from `first` on.
  void copy_slopes(const Expansion& all, std::size_t first, Out table) const {
    const std::size_t rows = table.size() / (size_ + 1);
    const std::size_t count = all.values.size();
    if (!all.slopes.empty()) std::fill_n(table.begin(), size_ * rows, 0.0);
    for (std::size_t k = 0; k < count; ++k) {
      const double* const given = &jacobian_[first * count + k];
      if (const std::size_t slot = prepared_.parameters[k].slot; all.slopes.empty()) {
        for (std::size_t row = 0; slot < size_ && row < rows; ++row)
          table[slot * rows + row] = given[row * count];
        continue;
      }
      for (std::size_t slot = 0; slot < size_; ++slot) {
        const double slope = all.slopes[k * size_ + slot];
        for (std::size_t row = 0; slope != 0 && row < rows; ++row)
          table[slot * rows + row] += slope * given[row * count];
      }
    }
  }

  void weigh_table(std::size_t first, Out table) {
    const std::size_t rows = table.size() / (size_ + 1);
    const Out factors = Out(other_).first(rows);
    weigh(first, table.last(rows), factors);
    for (std::size_t slot = 0; slot < size_ && !plain(); ++slot) {
      const Out column = table.subspan(slot * rows, rows);
      std::ranges::transform(column, factors, column.begin(), std::multiplies());
    }
  }

  void fold_given_jacobian(Fold kind, Out triangle) {
    const Expansion all = call_jacobian();
    std::vector<double> folded(rows_ > part_rows() ? triangle.size() : 0);
    for (std::size_t first = 0; first < rows_; first += part_rows()) {
      const std::size_t rows = std::min(part_rows(), rows_ - first);
      part_.resize(rows * (size_ + 1));
      copy_slopes(all, first, part_);
      weigh_table(first, part_);
      fold_stored(kind, part_.data(), rows, size_ + 1, 1, rows, first == 0 ? triangle : folded);
      if (first > 0) merge_folds(kind, size_ + 1, folded, triangle);
    }
  }

  void take_differences(In point, Fold kind, Out table) {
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
                          {.scheme = kind == Fold::qr ? Scheme::central : Scheme::forward,
                           .precision = epsilon,
                           .deviation = deviation_,
                           .spread = {{size, variation}},
                           .weights = precision_},
                          table.first(size_ * rows_));
  }

  // Writes the factor on each row's derivatives and then its residual, and returns the cost.
  double weigh(std::size_t first, Out residuals, Out factors) {
    const In values = In(latest_.values).subspan(first, residuals.size());
    const In response = problem_.response().subspan(first, residuals.size());
    if (plain()) {
      linalg::subtract(values, response, residuals);
      return linalg::dot(residuals, residuals);
    }
    double cost = 0;
    for (std::size_t row = 0; row < values.size(); ++row) {
      const WeightedRow<double> weighted = prepared_.noise.weigh(
          values[row], response[row], precision_[first + row], problem_.loss_scale());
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
  std::vector<double> part_;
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
