// Making text from a file or a user safe to show.
#include "core/printable.hpp"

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
      // Latin-1's control codes become Latin letters, so that different texts stay different.
      text += static_cast<char>(byte < 0xA0 ? 0xC4 : 0xC0 | byte >> 6);
      text += static_cast<char>(0x80 | (byte & 0x3F));
    }
    bytes.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return text;
}

}  // namespace

std::string printable(std::string_view bytes) { return made_printable(bytes, false); }

std::string printable_lines(std::string_view bytes) { return made_printable(bytes, true); }

}  // namespace talweg
