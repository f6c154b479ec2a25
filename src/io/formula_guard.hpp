// Keeping text in a CSV file from running as a spreadsheet formula, and reading it back.
#pragma once

#include <string>

namespace talweg::io {

/// Puts an apostrophe wherever a formula could begin: at the start, and after a semicolon, which
/// ends a cell in many countries whatever the quotes say. Numbers stay as they are. The text must
/// be printable.
[[nodiscard]] std::string guarded(const std::string& text);

/// Undoes `guarded`.
[[nodiscard]] std::string unguarded(std::string text);

}  // namespace talweg::io
