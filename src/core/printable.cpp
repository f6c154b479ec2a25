// Making text from a file or a user safe to show.
#include "core/printable.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/locale/utf.hpp>
#include <cstdint>

namespace talweg {
namespace {

// The length of the UTF-8 character at the start of the text; 0 if it is none, or a C1 control.
std::size_t utf8_length(std::string_view text) {
  auto next = text.begin();
  const auto code = boost::locale::utf::utf_traits<char>::decode(next, text.end());
  return code >= 0xA0 && boost::locale::utf::is_valid_codepoint(code) ? next - text.begin() : 0;
}

std::string made_printable(std::string_view bytes, bool keep_lines) {
  std::string text;
  text.reserve(bytes.size());
  while (!bytes.empty()) {
    const auto byte = static_cast<std::uint8_t>(bytes[0]);
    const std::size_t length = byte < 0x80 ? 1 : utf8_length(bytes);
    if (byte < 0x20 || byte == 0x7F) {
      text += keep_lines && byte == '\n' ? '\n' : ' ';
    } else if (length == 1) {
      text += bytes[0];
    } else if (length > 1) {
      text += bytes.substr(0, length);
    } else {
      text += fmt::format("\\x{:02X}", byte);
    }
    bytes.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return text;
}

}  // namespace

std::string printable(std::string_view bytes) { return made_printable(bytes, false); }

std::string printable_lines(std::string_view bytes) { return made_printable(bytes, true); }

bool has_escape(std::string_view text) {
  for (std::size_t at = text.find("\\x"); at != text.npos; at = text.find("\\x", at + 1)) {
    if (text.find_first_of("89ABCDEF", at) == at + 2) return true;
  }
  return false;
}

}  // namespace talweg
