// Reading many curves from a table: one to a row, one to a column, or one point to a row.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "io/columns.hpp"
#include "io/input.hpp"
#include "talweg/read.hpp"

namespace talweg::io {

enum class CurveLayout { automatic, rows, columns, points };

/// Each is a column's name or number, or empty. `sigma` may be "none".
struct ColumnChoices {
  std::string x, y, sigma, weights;
};

/// The columns that a model reads.
struct ColumnsRead {
  Axes axes;
  ColumnIndex sigma;
  ColumnIndex weights;
  /// Under their names in the model.
  std::vector<std::pair<std::string, std::size_t>> predictors;
  std::vector<std::size_t> all;
};

struct CurveRequest {
  CurveLayout layout = CurveLayout::automatic;
  /// The key columns, between commas.
  std::string by;
  ColumnChoices chosen;
  /// If so, no curve is taken for x.
  bool x_elsewhere = false;
  /// If so, no column is sigma by default.
  bool counts = false;

  /// The names in the model, and whether its response is one of them.
  std::vector<std::string> names;
  bool names_response = false;
  /// Asked about the columns that are not keys, if there is a point to a row.
  std::function<ColumnsRead(const Data&, const ColumnChoices&)> columns_read;

  /// A condition, which may be empty, and what finds the rows that meet it.
  std::string where;
  std::function<std::vector<std::size_t>(const Data&, Axes)> rows_wanted;
};

/// Each array has the points of one curve after those of another, or those that all curves share.
struct Curves {
  std::size_t points = 0;
  /// The axis comes first.
  std::vector<Column> predictors;
  std::vector<double> response;
  std::vector<double> sigma;
  std::vector<double> weights;
  /// Marks the padding, where the curves differ in length.
  std::vector<std::uint8_t> mask;
  /// The condition that is still to be applied to each curve.
  std::string where;

  std::vector<Column> keys;
  std::size_t unread_rows = 0;
  std::optional<Warning> encoding;
  /// In words: how the curves lie, and where x is.
  std::string layout;
  std::string axis;
};

/// Refuses a table that can be read in two ways, or in none.
[[nodiscard]] Curves read_curves(Input input, const ReadOptions& options,
                                 const CurveRequest& request);

}  // namespace talweg::io
