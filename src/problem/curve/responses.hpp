// A model of several responses is fitted as one response on stacked rows: the data's rows, once for
// each response in turn. A further column names each row's response, and the curve selects by it.
// So losses, starts, intervals and tests see an ordinary model with one more predictor.
#pragma once

#include <deque>
#include <span>
#include <string>
#include <vector>

#include "problem/curve/definition.hpp"
#include "problem/curve/problem.hpp"

namespace talweg {

/// The column, and the predictor, that names each stacked row's response.
inline constexpr std::string_view response_names_column = "response name";

/// A response in terms of the columns, by a binder that has bound nothing else.
[[nodiscard]] NodeId bind_left_side(Binder& binder, NodeId left, const Data& data, Axes axes);

/// What a model of several statements takes from some data, which may be stacked already.
struct Responses {
  /// In `graph`. Only a sole one can lack a left side.
  Responses(const ModelDefinition& definition, Graph& graph, const Data& data,
            const FitOptions& options);

  std::vector<Sides> sides;
  /// The columns that their left sides read.
  std::vector<std::size_t> columns;
  /// The chosen one, or else the time, or else the first that is no response's.
  ColumnIndex x;
};

/// The one model that stands for the responses of these labels: a sole one, or those of stacked
/// rows.
[[nodiscard]] Sides combined_sides(const ModelDefinition& definition, Graph& graph,
                                   std::span<const std::string> labels);

/// The labels of a model's responses, if it has several.
[[nodiscard]] std::span<const std::string> response_labels(const PreparedModel& prepared);

/// The predictors that new rows must bring: all but the responses' names, which come last.
[[nodiscard]] std::span<const BoundName> given_predictors(const PreparedModel& prepared);

/// The columns that a choice such as "re=dre, im=dim" reads.
[[nodiscard]] std::vector<std::size_t> columns_of_errors(const Data& data,
                                                         const FitOptions& options);

/// A copy of some data for each response.
class StackedRows {
 public:
  StackedRows(const Data& wide, std::span<const std::string> labels);
  StackedRows(const StackedRows&) = delete;
  StackedRows& operator=(const StackedRows&) = delete;

  void add(std::string name, std::vector<double> values);
  /// Adds the column that a choice such as "re=dre, im=dim" stands for, under that name, if the
  /// data have all that it reads. `y` is the column of the responses' values.
  bool add_errors(const std::string& choice, ColumnIndex y);

  Data data;
  std::vector<std::vector<double>> storage;

 private:
  std::vector<std::string> labels_;
  std::deque<std::string> names_;
};

/// Whether the data must be stacked before the model is bound to them.
[[nodiscard]] bool needs_stacking(const Model& model, const Data& data, const FitOptions& options);

/// `set_up`, for such data. Its rows have the numbers that they had before they were stacked.
[[nodiscard]] FitProblem set_up_stacked(const Model& model, const Data& data, FitOptions options);

}  // namespace talweg
