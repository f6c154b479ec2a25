// Making text from a file or a user safe to show.
#pragma once

#include <string>
#include <string_view>

namespace talweg {

/// Valid UTF-8, with spaces for the control characters that could drive a terminal. A byte that is
/// not UTF-8 becomes an escape such as \xB5, so that different texts stay different.
[[nodiscard]] std::string printable(std::string_view bytes);

/// The same, but line ends stay.
[[nodiscard]] std::string printable_lines(std::string_view bytes);

/// Whether printable text holds such an escape.
[[nodiscard]] bool has_escape(std::string_view text);

}  // namespace talweg
