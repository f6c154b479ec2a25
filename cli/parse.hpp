// Reading a command line, and printing help.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "arguments.hpp"
#include "command.hpp"

namespace talweg::cli {

/// Parses the words after the command's name. Returns nothing if they ask for help.
[[nodiscard]] std::optional<Arguments> parse(const Command& command,
                                             const std::vector<std::string>& words);

/// A line to add to a refusal, if a word is an option with the wrong dash. That alone is no error,
/// since -x is a formula.
[[nodiscard]] std::string mistyped_option(const Command& command,
                                          const std::vector<std::string>& words);

[[nodiscard]] std::string program_help();
[[nodiscard]] std::string command_help(const Command& command);

}  // namespace talweg::cli
