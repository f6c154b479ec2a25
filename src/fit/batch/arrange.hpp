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
  /// In words: how the curves lie, and where x is.
  std::string layout;
  std::string axis;

  [[nodiscard]] BatchData data() const;
};

/// How the curves lie in a table. The table and the model must outlive it.
class Arrangement {
 public:
  /// `options.by` names the key columns, between commas.
  Arrangement(const Table& table, const Model& model, Layout layout, const FitOptions& options);
  Arrangement(const Arrangement&) = delete;
  Arrangement& operator=(const Arrangement&) = delete;

  /// The columns that gather rows into curves.
  [[nodiscard]] const std::vector<std::size_t>& keys() const { return keys_; }
  /// The options that choose among the table's columns are used up. With `x_elsewhere`, no curve is
  /// taken for x.
  [[nodiscard]] Arranged curves(FitOptions& options, bool x_elsewhere) const;

 private:
  Data data_;
  /// The columns' names, where the first row became the header.
  std::vector<std::string> names_;
  const Model& model_;
  Layout layout_;
  std::vector<std::size_t> keys_;
};

}  // namespace talweg::batch
