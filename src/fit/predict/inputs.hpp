// Finding, in new data, the columns that a fit read.
#pragma once

#include <cstddef>
#include <string>

#include "io/columns.hpp"
#include "talweg/fit_result.hpp"

namespace talweg {

/// Fills in the result's `inputs`, from the data that it was fitted to.
void note_inputs(const Data& data, FitResult& result);

/// The column that has a label of the fitted data. Without a header, that is a place.
[[nodiscard]] ColumnIndex labelled_column(const Data& data, const std::string& label);

/// The column that holds a predictor, counted from 0. Refuses if there is none, or if its unit is
/// not the fit's.
[[nodiscard]] std::size_t predictor_column(const FitResult& result, std::size_t predictor,
                                           const Data& data);

/// The column of sigma or the weights, if the fit had one and `data` has it too.
[[nodiscard]] ColumnIndex noise_column(const FitResult& result, const Data& data);

}  // namespace talweg
