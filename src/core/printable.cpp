// Making text from a file or a user safe to show.
#include "core/printable.hpp"

#include <algorithm>
#include <cstdint>

namespace talweg {
namespace {

// The length of the UTF-8 character at the start of the text, or 0 if it is not one.
std::size_t utf8_length(std::string_view text) {
  const auto lead = static_cast<std::uint8_t>(text[0]);
  const std::size_t length = lead < 0xC2 || lead > 0xF4 ? 0 : lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  if (length == 0 || length > text.size()) return 0;
  std::uint32_t code = lead & (0x7F >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if ((byte & 0xC0) != 0x80) return 0;
    code = code << 6 | (byte & 0x3F);
  }
  const std::uint32_t least = length == 2 ? 0xA0 : length == 3 ? 0x800 : 0x10000;
  return code < least || code > 0x10FFFF || (code >= 0xD800 && code < 0xE000) ? 0 : length;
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
