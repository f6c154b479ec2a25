// Finding the curves in a table: one to a row, one to a column, or one point to a row.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "talweg/batch.hpp"

namespace talweg::batch {

enum class Layout { automatic, rows, columns, points };

[[nodiscard]] Layout layout_named(std::string_view name);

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
  /// How the table was understood, in words.
  std::string description;

  [[nodiscard]] BatchData data() const;
};

/// `options.by` names the key columns, between commas. The options that choose among the table's
/// columns are used up.
[[nodiscard]] Arranged arrange(const Table& table, const Model& model, Layout layout,
                               FitOptions& options);

}  // namespace talweg::batch
