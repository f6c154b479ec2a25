// The options for reading a file, which every command that takes one shares.
#pragma once

#include <string>

#include "arguments.hpp"
#include "command.hpp"
#include "talweg/read.hpp"

namespace talweg::cli {

[[nodiscard]] Options reading_options();
[[nodiscard]] ReadOptions read_options(const Arguments& arguments);
[[nodiscard]] Table read_input(const Arguments& arguments, const std::string& path);

}  // namespace talweg::cli
