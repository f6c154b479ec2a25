// The series: the rows that `cumsum`, `sum` and their like run over, whether fitted or not.
#pragma once

#include <vector>

#include "problem/curve/problem.hpp"

namespace talweg {

/// A sum or a count over the data's rows.
[[nodiscard]] bool is_total(const Graph& graph, const Node& node);
[[nodiscard]] bool is_convolution(const Graph& graph, const Node& node);
/// A running sum, or an interpolation between the data's own rows, as in `previous`.
[[nodiscard]] bool is_running(const Graph& graph, const Node& node);
/// Any of those.
[[nodiscard]] bool reads_other_rows(const Graph& graph, const Node& node);

/// The rows of the data that one side of a model reads across.
class Series {
 public:
  Series(const Data& data, const FitOptions& options, const PreparedModel& prepared, NodeId side);

  [[nodiscard]] std::size_t size() const { return numbers_.size(); }
  /// False for data that are yet to be divided into groups.
  [[nodiscard]] bool is_one_group() const { return one_group_; }
  [[nodiscard]] std::vector<double> values_of(std::size_t column) const;
  /// Where each fitted row lies in the series. Refuses a row that needs a value which is missing.
  [[nodiscard]] std::vector<double> places_of(const Rows& fitted) const;

 private:
  /// A row that lacks a value, on which `reach` later rows depend.
  struct Gap {
    std::size_t row;
    std::size_t column;
    std::size_t reach;
  };

  const Data& data_;
  bool grouped_;
  std::vector<std::size_t> numbers_;
  std::vector<Gap> gaps_;
  bool one_group_ = true;
};

/// The values of a response that is a formula, at the fitted rows.
[[nodiscard]] std::vector<double> computed_response(const Data& data, const FitOptions& options,
                                                    const FitProblem& problem);

}  // namespace talweg
