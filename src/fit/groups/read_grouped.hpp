// Reading a file in which one column labels the groups.
#pragma once

#include <string>
#include <string_view>

#include "talweg/read.hpp"

namespace talweg {

/// The column `by`, which may be empty, stays numbers for formulas and conditions, unless that
/// would merge groups.
[[nodiscard]] Table read_grouped(const std::string& path, ReadOptions options, std::string_view by);

}  // namespace talweg
