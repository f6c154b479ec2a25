// The columns that x and y stand for when no column has those names, and the refusals where that is
// in doubt. Shared by every command that binds a formula to data.
#pragma once

#include <span>

#include "problem/binding/names.hpp"
#include "talweg/fit.hpp"

namespace talweg {

/// Whether it is digits alone.
[[nodiscard]] bool is_whole_number(std::string_view text);

/// The column that a choice of sigma, weights or the like names, if any. Only a bare whole number
/// is a column's: `2.0` is a formula.
[[nodiscard]] ColumnIndex column_unless_formula(const Data& data, std::string_view choice);

/// A column named xerr or sigma_x, or dx beside dy.
[[nodiscard]] ColumnIndex default_sigma_x(const Data& data);

/// Fills in what was not chosen. The column that forms groups is never a default axis, nor are the
/// errors the default response while another column is left.
[[nodiscard]] Axes axes_beside_groups(const Data& data, Axes chosen, const FitOptions& options);

/// Refuses a default response that may be the errors, or that the errors' column may be instead.
void refuse_doubtful_response(const Data& data, Axes axes, const FitOptions& options);

/// The columns on the two sides of a model.
struct ColumnsRead {
  std::span<const std::size_t> response;
  std::span<const BoundName> predictors;
  bool response_is_named = false;
};

/// A number for sigma or the weights may have been meant as their value. Refuses one that is the
/// place of a column of the model, or of the column that would otherwise be the response.
void refuse_numbered_errors(const Data& data, const FitOptions& options, const ColumnsRead& read);

/// Where x or y stands for a column of another name, refuses a formula in which it, or a name
/// beside it, has two readings.
void refuse_doubtful_names(const Data& data, std::span<const BoundName> names,
                           const FitOptions& options);

}  // namespace talweg
