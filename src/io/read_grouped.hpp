// Reading a file in which one column labels the groups.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "io/columns.hpp"
#include "io/input.hpp"
#include "talweg/read.hpp"

namespace talweg {

/// The column `by`, which may be empty, stays numbers for formulas and conditions, unless that
/// would merge groups.
[[nodiscard]] Table read_grouped(const std::string& path, ReadOptions options, std::string_view by);
[[nodiscard]] Table read_grouped(io::Input file, ReadOptions options, std::string_view by);

/// The same for several columns, which `labels_in` picks from a first reading.
[[nodiscard]] Table read_grouped(
    io::Input file, ReadOptions options,
    const std::function<std::vector<std::size_t>(const Table&)>& labels_in);

}  // namespace talweg
