// A finished fit's curve and its bands, at any rows. Everything that predicts goes through here,
// whether the result is fresh or was loaded.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "problem/binding/rows.hpp"
#include "problem/curve/prepared.hpp"

namespace talweg {

/// The curve's graph, with what the model took from the fitted rows frozen into it (see
/// `frozen_curve`), and bound to some rows. The result, which must have no groups, and the rows
/// must outlive it.
class Predictor {
 public:
  /// At new values of a sole predictor.
  Predictor(const FitResult& result, std::span<const double> x);
  /// Of a node that reads only the first predictor, in place of the curve.
  Predictor(const FitResult& result, std::span<const double> x, NodeId node);
  /// At new rows, whose columns are found by the names that they had.
  Predictor(const FitResult& result, const Data& data);
  /// At the rows of the problem that was fitted.
  Predictor(const FitResult& result, const Rows& fitted);

  [[nodiscard]] std::vector<double> values();
  [[nodiscard]] Bands bands(double level);

  /// A copy of the model's graph, in which to build parts of the curve; and their values.
  [[nodiscard]] Graph& graph() { return graph_; }
  [[nodiscard]] std::vector<double> values_of(NodeId node);

 private:
  [[nodiscard]] std::vector<double> errors_of(NodeId node);
  Predictor(const FitResult& result, std::size_t rows);
  void take_constants(const Data& data);
  NodeId curve();
  [[nodiscard]] std::vector<double> call(std::span<const double> parameters) const;

  const FitResult& result_;
  const PreparedModel& model_;
  Graph graph_;
  std::vector<double> slots_;
  std::optional<NodeId> curve_;
  /// Indexed as in the data that was fitted, and followed by the model's tables.
  std::vector<const double*> columns_;
  std::size_t rows_;
  std::vector<std::vector<double>> codes_;
};

/// A curve that only its caller can compute: its values, given those of all the parameters.
using OpaqueCurve = std::function<std::vector<double>(std::span<const double>)>;

/// Its bands, by central differences. `noise` is the column of sigma or the weights, or null.
[[nodiscard]] Bands opaque_bands(const FitResult& result, const OpaqueCurve& curve,
                                 const double* noise, double level);

/// The parts of Bands, under their names in a table.
inline constexpr auto band_columns =
    std::to_array<std::pair<const char*, std::vector<double> Bands::*>>({
        {"fit", &Bands::value},
        {"error", &Bands::error},
        {"lower", &Bands::lower},
        {"upper", &Bands::upper},
        {"prediction_lower", &Bands::prediction_lower},
        {"prediction_upper", &Bands::prediction_upper},
    });

/// The values of the prepared model's slots.
[[nodiscard]] std::vector<double> slots_of(const FitResult& result);

}  // namespace talweg
