// The parts that the albums of several kinds of result share.
#pragma once

#include <span>
#include <string>

#include "talweg/pictures.hpp"

namespace talweg::picture {

/// The verdict, the warnings and the table of parameters.
[[nodiscard]] Page page_of(const Result& result, std::string title, std::string subject,
                           std::string text);
[[nodiscard]] Page fit_page(const FitResult& result, std::string title, std::string text);

/// " (iteration limit)", or nothing for a run that converged.
[[nodiscard]] std::string failure_remark(Status status);

/// "0.476 ± 0.007".
[[nodiscard]] std::string with_error(const Estimate& estimate);
/// Empty for a number that is not known.
[[nodiscard]] std::string cell_text(double value, int digits = 7);

/// Adds "profiles" and "correlation". `refit` makes the fit again with profile intervals.
void add_uncertainty(Album& album, const FitResult& result,
                     const std::function<FitResult()>& refit);

}  // namespace talweg::picture
