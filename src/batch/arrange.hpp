// Taking the curves out of a table: one to a row, one to a column, or one point to a row.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "batch/layout.hpp"
#include "talweg/batch.hpp"

namespace talweg::batch {

struct Arranged {
  std::size_t points = 0;
  /// The predictors, which are shared if they are as long as one curve.
  std::vector<Column> columns;
  std::vector<double> response;
  std::vector<double> sigma;
  std::vector<double> weights;
  /// Marks the padding, where the curves differ in length.
  std::vector<std::uint8_t> mask;
  std::vector<Column> keys;
  /// The table's key columns of numbers, unless the curves show that no two labels were read as
  /// one.
  std::vector<std::size_t> doubtful_keys;
  std::size_t unread_rows = 0;
  /// In words: how the curves lie, and where x is.
  std::string layout;
  std::string axis;

  [[nodiscard]] BatchData data() const;
};

/// `options.by` names the key columns, between commas. The options that choose among the table's
/// columns are used up. With `x_elsewhere`, no curve is taken for x.
[[nodiscard]] Arranged arrange(const Table& table, const Model& model, Layout layout,
                               bool x_elsewhere, FitOptions& options);

}  // namespace talweg::batch
