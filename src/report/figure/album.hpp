// The parts that the albums of several kinds of result share.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "report/text.hpp"
#include "talweg/pictures.hpp"

namespace talweg::picture {

inline constexpr std::size_t most_table_rows = 500;

/// The verdict, the warnings and the table of parameters, whose intervals have this heading.
[[nodiscard]] Page page_of(const Result& result, std::string title, std::string subject,
                           std::string text, std::string of_intervals = "Interval");
/// "95% profile interval".
[[nodiscard]] std::string interval_heading(Intervals kind, double level);
/// In fit_album.cpp. Not yet finished.
[[nodiscard]] Figure profiles_of(const MinimizeResult& result);
/// Rows of a text report, under a heading.
[[nodiscard]] Page::Section headed(std::string title, std::vector<std::string> heading,
                                   report::TextRows rows);
[[nodiscard]] Page landscape_page(std::span<const Landscape> landscapes);

/// From y − error to y + error.
[[nodiscard]] Series error_bars(const std::vector<double>& x, const std::vector<double>& y,
                                std::span<const double> errors, Color color);

/// " (iteration limit)", or nothing for a run that converged.
[[nodiscard]] std::string failure_remark(Status status);

/// Empty for a number that is not known.
[[nodiscard]] std::string cell_text(double value, int digits = 7);

}  // namespace talweg::picture
