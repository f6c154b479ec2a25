// One fit, set up and checked: a prepared model, the rows, and the numbers from the options.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "problem/binding/rows.hpp"
#include "problem/curve/prepared.hpp"
#include "solve/squares/problem.hpp"

namespace talweg {

struct Events;
namespace linalg {
struct Matrix;
}

/// What the noise needs besides columns. A view of only some rows has no events or covariance.
struct NoiseData {
  std::shared_ptr<const Events> events;
  /// Cholesky's, of the rows' covariance.
  std::shared_ptr<const linalg::Matrix> covariance_factor;
  /// The share of an event at each of `Events::barrier_points`.
  double barrier = 0;
  /// On the errors of x. Where those of y are only relative, it is 1 over their estimated scale.
  double sigma_x_factor = 1;
};

/// It looks at the data that it was made from, which must outlive it.
struct FitProblem {
  std::shared_ptr<const PreparedModel> prepared;
  Rows rows;
  /// A value for each slot. A free parameter with no start is NaN.
  std::vector<double> slots;
  /// For each free parameter.
  std::vector<double> lower;
  std::vector<double> upper;
  /// The weighted sums of squares of the response: about zero, and about its mean.
  double data_squared = 0;
  double data_spread = 0;
  /// Whether those are in range. Rows on the far tail of a peak, or a trial's curve, may not be.
  bool is_squarable = true;
  int threads = 0;
  NoiseData noise_data;
  /// Where the rows lie elsewhere, as on a cluster, and `rows` is only a sample: the residuals of
  /// them all, and their number. A view has only the sample.
  std::function<std::unique_ptr<squares::Residuals>()> remote;
  std::size_t remote_rows = 0;
  double remote_log_weight = 0;
  /// Whether the residuals of them all are serially correlated. It may be unset.
  std::function<bool(std::span<const double> point)> remote_structure;

  /// The chosen rows of the data: `rows`, unless those are a histogram of events.
  [[nodiscard]] const Rows& chosen_rows() const;
  [[nodiscard]] std::size_t row_count() const { return remote ? remote_rows : chosen_rows().count; }
  [[nodiscard]] bool is_unbinned() const { return noise_data.events && noise().is_counting(); }
  [[nodiscard]] bool is_correlated() const {
    return noise_data.covariance_factor && noise().correlated;
  }
  [[nodiscard]] const NoiseModel& noise() const { return prepared->noise; }
  /// Of a robust loss; NaN until it is given or estimated, and for other losses.
  [[nodiscard]] double loss_scale() const { return slots[prepared->scale_slot()]; }
  void set_loss_scale(double scale) { slots[prepared->scale_slot()] = scale; }
  /// Whether a free parameter's bounds are equal, as for a value that only some groups fix.
  [[nodiscard]] bool pins(std::size_t slot) const { return lower[slot] == upper[slot]; }
  [[nodiscard]] std::span<const double> start() const {
    return std::span(slots).first(lower.size());
  }
  [[nodiscard]] std::span<const double> response() const {
    return rows.column(prepared->response_column);
  }
  /// From the sum of the weights, the weighted mean of the response, and its squares about that.
  void set_moments(double weight, double mean, double spread);
  void require_squarable() const;
  /// The slots, with the free ones at `point`.
  [[nodiscard]] std::vector<double> slots_at(std::span<const double> point) const;
  /// The problem as the solver sees it.
  [[nodiscard]] squares::Problem with(squares::CostFunction& cost) const {
    return {cost,
            row_count(),
            lower,
            upper,
            prepared->linear,
            data_squared,
            prepared->amplitudes(),
            loss_scale()};
  }
};

/// 1/sigma, the root of a weight, or 1.
[[nodiscard]] inline double precision_at(const FitProblem& problem, std::size_t row) {
  return problem.noise().precision_at(problem.rows.columns, row);
}

/// By the first predictor; or as they are, if there is none.
[[nodiscard]] std::vector<std::size_t> rows_in_order_of_x(const FitProblem& problem);

/// The size of a weighted residual that is only rounding.
[[nodiscard]] double least_deviation(const FitProblem& problem);

/// The rows need not outnumber the parameters in `options.share`.
[[nodiscard]] FitProblem set_up(const Model& model, const Data& data, const FitOptions& options);

/// A copy that looks at the original's columns.
[[nodiscard]] FitProblem view_of(const FitProblem& problem);
/// The same for some of its rows, which are copied. Not for a model with `cumsum` or `convolve`.
[[nodiscard]] FitProblem view_of(const FitProblem& problem, std::span<const std::size_t> rows);
/// A view with another model of the same curve, and other values of its one predictor. Only a
/// callback is given a response, which is 0.
[[nodiscard]] FitProblem rows_at(const FitProblem& problem,
                                 std::shared_ptr<const PreparedModel> prepared,
                                 std::span<const double> x);
/// Brings `data_squared` and `data_spread` up to date, after the response or weights were changed.
void measure_response(FitProblem& problem);

/// Every parameter, tied ones too, at some values of the slots.
struct Expansion {
  std::vector<double> values;
  /// For each parameter in turn, its derivatives by the free ones. Empty if none is tied.
  std::vector<double> slopes;
};

[[nodiscard]] Expansion expand(const PreparedModel& prepared, std::span<const double> slots);

/// Writes the values of a model that is a callback.
void call_model(const FitProblem& problem, std::span<const double> slots, std::span<double> values);

}  // namespace talweg
