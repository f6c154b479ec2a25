// Finding columns, and deciding which are the response, the predictor and the errors.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "talweg/result.hpp"
#include "talweg/table.hpp"

namespace talweg {

using ColumnIndex = std::optional<std::size_t>;

/// Its name, or "column 2" if it has none.
[[nodiscard]] std::string column_label(const Data& data, std::size_t index);

/// The data's source and a colon, to open a message; empty if it has none.
[[nodiscard]] std::string place_of(const Data& data);

/// Refuses a name that two columns share.
[[nodiscard]] ColumnIndex column_named(const Data& data, std::string_view name, bool ignoring_case);

/// Whether a header such as "time (s)" is this name and unit, however they were parted.
[[nodiscard]] bool is_header_of(std::string_view header, std::string_view name,
                                std::string_view unit);

/// The column that a user named or numbered as `purpose`. Refuses, listing the columns, if there is
/// none. An empty choice gives nothing.
[[nodiscard]] ColumnIndex chosen_column(const Data& data, std::string_view choice,
                                        std::string_view purpose);

/// "the columns are a, b and c", with the name nearest to `wanted`.
[[nodiscard]] std::string describe_columns(const Data& data, std::string_view wanted);

void require_numbers(const Data& data, std::size_t index);

void require_equal_lengths(const Data& data);

/// The warning `encoding`, if a name, a unit or a label holds a byte that is not UTF-8.
[[nodiscard]] std::optional<Warning> encoding_warning(const Data& data);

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

struct Axes {
  ColumnIndex x;
  ColumnIndex y;
};

/// Fills in what was not chosen: the columns named x and y, or else the first two of numbers.
[[nodiscard]] Axes default_axes(const Data& data, Axes chosen);

/// The third column of a .xye file, or one named sigma, dy or yerr.
[[nodiscard]] ColumnIndex default_sigma(const Data& data);

}  // namespace talweg
