// Telling from a table's look where its curves, its keys and its axis lie.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "talweg/fit.hpp"

namespace talweg::batch {

enum class Layout { automatic, rows, columns, points };

using Indices = std::vector<std::size_t>;

[[nodiscard]] Layout layout_named(std::string_view name);

/// Refuses a table that can be read in two ways, or in none.
[[nodiscard]] Layout guess_layout(const Data& data, const Model& model, const FitOptions& options);

/// Whether the values only rise or only fall; and whether by about equal steps.
[[nodiscard]] bool is_steady(std::span<const double> values);
[[nodiscard]] bool steps_evenly(std::span<const double> values);

/// The numbers that name the last columns, if there are enough of them to be an axis.
[[nodiscard]] std::vector<double> header_axis(const Data& data);

/// Makes the first row the header, if it steps evenly as no other does. `names` holds the texts.
void promote_axis(Data& data, std::vector<std::string>& names);

/// The columns of text, and the first columns that stay the same for runs of rows.
[[nodiscard]] Indices likely_keys(const Data& data, const Model& model, const FitOptions& options);

/// The first column; but after the index that pandas and R write, the second if that is an axis.
[[nodiscard]] std::size_t axis_column(const Data& data, const Model& model);

/// Whether every second column is x again, as `t`, `t_2` or `t3`, each for the curve beside it.
[[nodiscard]] bool comes_in_pairs(const Data& data, std::size_t x);

}  // namespace talweg::batch
