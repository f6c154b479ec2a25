// A model bound to the columns of some data and compiled. It holds no numbers from the data or the
// options, so it serves every fit with the same names, and threads may share it.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "eval/program.hpp"
#include "problem/binding/parameters.hpp"
#include "problem/curve/exchanges.hpp"
#include "problem/curve/exponentials.hpp"
#include "problem/noise/noise_model.hpp"
#include "talweg/fit.hpp"

namespace talweg {

struct Dynamics;

/// The even steps of the predictor along which a convolution was fitted.
struct SeriesGrid {
  double first = 0;
  double step = 0;
};

/// Sigma, weights, trials or the errors of x, where they are a formula and not a column.
struct NoiseFormula {
  std::string text;
  /// The column that it fills.
  std::size_t column = 0;
  /// In terms of the data's columns, and of `fit_column()` if it `reads_fit`.
  NodeId node = Graph::zero;
  bool reads_fit = false;
  Program program;
};

/// The slots are the free parameters and then the fixed ones, `slot_count` in all. The scale of the
/// loss follows them, at `scale_slot()`. The graph's columns are those of the data, one for a
/// response that is a formula, and those from `weights_column()` on.
struct PreparedModel : ParameterSpace {
  Graph graph;
  std::optional<Callback> callback;
  NoiseModel noise;
  std::vector<NoiseFormula> noise_formulas;
  /// A warning, if a column is named as the errors of x but this fit cannot use it.
  std::string noise_caution;

  /// The model's value. For a callback, only its predictor.
  NodeId curve = Graph::zero;
  /// The response in terms of the data, and the column that holds it.
  NodeId response = Graph::zero;
  std::size_t response_column = 0;
  Axes axes;
  /// The columns that the curve reads, under their names in the formula.
  std::vector<BoundName> predictors;
  std::vector<std::size_t> needed_columns;
  /// Those that the model uses, but not row by row: several responses and their errors.
  std::vector<std::size_t> other_columns;
  std::vector<std::string> column_labels;
  /// If the model has differential equations.
  std::shared_ptr<const Dynamics> dynamics;
  /// Whether the curve in one row depends on other rows of the data.
  bool reads_across_rows = false;
  /// Of the curve's exponentials. In a centred model (see centring.hpp) each has a reference, and
  /// those are the last of the `slot_count`.
  std::vector<Abscissa> abscissas;
  std::size_t reference_count = 0;

  /// For each free parameter.
  std::vector<char> linear;
  std::vector<Exchange> exchanges;
  /// The weighted columns [J r], and the program that folds them. Unless the loss is `squares`, the
  /// program's one value is the cost.
  std::vector<NodeId> folded;
  Program linearization;
  /// Writes the curve as a column.
  Program curve_values;
  /// With slot 0 as a centre c, the sums of w, w·(y - c) and w·(y - c)².
  Program moments;
  /// If any parameter is tied or centred: the value of each parameter, then its derivatives by the
  /// free ones.
  std::optional<Program> ties;

  /// For each column of the data, the texts that its codes stood for, if the curve tests them.
  std::vector<std::vector<std::string>> levels;
  /// A model with these is never remembered. `tables` are columns with an Extent of their own: x
  /// and y of each measured curve, one for each predictor whose series is held, and then the
  /// series' places if only some of its rows are fitted. `unbroken_curve` is the
  /// curve for rows that are a whole series themselves.
  std::vector<Measured> measured;
  std::vector<std::vector<double>> tables;
  NodeId unbroken_curve = Graph::zero;
  std::optional<SeriesGrid> grid;

  /// Under a robust loss or Poisson's: `linearization` with the loss's own curvature, down to the
  /// share of the weight that is in the slot after the scale.
  std::optional<Program> newton;
  /// Unless the noise `is_plain`: this model under least squares, with the weights of
  /// `weights_column()`.
  std::shared_ptr<const PreparedModel> plain;

  /// These serve noise that is not `is_per_row`. `per_row` is this model on the rows that stand for
  /// the data's: those at the nearest points of the curve, or the events themselves. See
  /// orthogonal.hpp, curve_slopes.hpp and events.hpp for the programs.
  std::shared_ptr<const PreparedModel> per_row;
  Program nearest_guess;
  Program nearest_step;
  Program slopes;
  Program breakpoints;

  /// The slot after the parameters' holds the scale of a robust loss.
  [[nodiscard]] std::size_t scale_slot() const { return slot_count; }

  /// The columns after those of the data and the response. A row's place is in the whole series.
  [[nodiscard]] std::size_t weights_column() const { return column_labels.size() + 1; }
  [[nodiscard]] std::size_t place_column() const { return column_labels.size() + 2; }
  [[nodiscard]] std::size_t sigma_x_column() const { return column_labels.size() + 3; }
  [[nodiscard]] std::size_t fit_column() const { return column_labels.size() + 4; }
  [[nodiscard]] std::size_t first_table() const { return column_labels.size() + 5; }

  /// The formula that fills a column, or null.
  [[nodiscard]] const NoiseFormula* formula_for(ColumnIndex column) const;
  /// A column's label in the data, or the text of its formula, or else nothing.
  [[nodiscard]] std::string label_of(std::size_t column) const;

  /// By column, as the formula calls them.
  [[nodiscard]] std::vector<std::string> column_names() const;

  /// Marks the free parameters in which the curve is linear, whatever the loss.
  [[nodiscard]] std::span<const char> amplitudes() const { return plain ? plain->linear : linear; }
};

/// Returns the model's earlier preparation, if it has one that fits. Where `options` gives noise as
/// numbers, `data` must hold them too: see `with_given_noise`.
[[nodiscard]] std::shared_ptr<const PreparedModel> prepare(const Model& model, const Data& data,
                                                           const FitOptions& options);

/// Fills in everything but the programs and the linear parameters.
void bind_model(const ModelDefinition& definition, const Data& data, const FitOptions& options,
                PreparedModel& prepared);

/// A row of a bound model, in its own graph or a copy of that.
[[nodiscard]] Expr precision_of(const PreparedModel& prepared, Graph& graph);
[[nodiscard]] WeightedRow<Expr> weighted_row(const PreparedModel& prepared, Graph& graph);

/// Compiles a model that has been bound.
void compile_programs(PreparedModel& prepared);

/// Puts the model's tables at their places among some columns.
void attach_tables(const PreparedModel& prepared, std::vector<const double*>& columns);

}  // namespace talweg
