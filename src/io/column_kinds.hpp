// What a column's contents say about its place among the default axes.
#pragma once

#include "talweg/table.hpp"

namespace talweg {

enum class RowIndex : char {
  none,
  /// Whole numbers that do not count the rows: either an index of chosen rows, or x.
  possible,
  certain,
};

/// Whether the first column is the index that pandas and R write: it has no name of its own, and
/// stands before two or more named columns of numbers.
[[nodiscard]] RowIndex row_index_in(const Data& data);

/// The same for what may be one group of the column `by`, whose rows keep their numbers in the
/// whole.
[[nodiscard]] RowIndex row_index_in(const Data& data, std::string_view by);

/// A column of text that looks like measurements (`4.1%`, `<1.5`, `10:05`), and not like labels.
[[nodiscard]] bool holds_unread_values(const ColumnView& column);

}  // namespace talweg
