// The parts that the albums of several kinds of result share.
#pragma once

#include <string>

#include <span>
#include "report/text.hpp"
#include "talweg/pictures.hpp"

namespace talweg::picture {

inline constexpr std::size_t most_table_rows = 500;

/// The parameters and derived quantities. `of_intervals` heads the column of their intervals.
[[nodiscard]] Page::Section estimates_table(const Result& result, std::string title,
                                            std::string of_intervals);
/// The verdict, the warnings and the table of parameters.
[[nodiscard]] Page page_of(const Result& result, std::string title, std::string subject,
                           std::string text);
[[nodiscard]] Page landscape_page(std::span<const Landscape> landscapes);

/// " (iteration limit)", or nothing for a run that converged.
[[nodiscard]] std::string failure_remark(Status status);

/// Empty for a number that is not known.
[[nodiscard]] std::string cell_text(double value, int digits = 7);

}  // namespace talweg::picture
