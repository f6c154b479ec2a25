// Text for pictures: made safe to draw, measured, and broken into lines.
#include "report/figure/lettering.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/locale/utf.hpp>

#include "core/printable.hpp"
#include "core/text.hpp"

namespace talweg::picture {
namespace {

struct Character {
  char32_t code;
  std::size_t bytes;
};

Character first_character(std::string_view text) {
  using Utf8 = boost::locale::utf::utf_traits<char>;
  auto next = text.begin();
  const char32_t code = Utf8::decode(next, text.end());
  return {code, static_cast<std::size_t>(next - text.begin())};
}

// In ems, for the widest of the common sans-serif fonts.
double advance_of(char32_t code) {
  const auto among = [&](std::u32string_view set) { return set.find(code) != set.npos; };
  if (among(U" .,:;'ijlI|/")) return 0.33;
  if (among(U"()[]-frt!\"⁰¹²³⁴⁵⁶⁷⁸⁹")) return 0.42;
  if (among(U"+<=>^~#&−×±w")) return 0.84;
  if (among(U"mMW@%…") || code >= 0x2e80) return 1;
  return code >= 'A' && code <= 'Z' ? 0.73 : 0.64;
}

// How many bytes fit in `room` ems, preferring to end at a space or an operator.
std::size_t line_end(std::string_view text, double room) {
  std::size_t end = 0;
  std::size_t after_gap = 0;
  while (end < text.size() && text[end] != '\n') {
    const auto [code, bytes] = first_character(text.substr(end));
    room -= advance_of(code);
    if (room < 0 && end > 0) return after_gap > end / 2 ? after_gap : end;
    end += bytes;
    if (code == ' ' || code == '+' || code == ',') after_gap = end;
  }
  return end;
}

}  // namespace

std::string legible(std::string_view text) {
  std::string shown = printable_lines(text);
  // XML forbids the first two, and the others break lines.
  for (const std::string_view odd : {"\uFFFE", "\uFFFF", "\u2028", "\u2029"}) {
    for (std::size_t at = shown.find(odd); at != shown.npos; at = shown.find(odd, at))
      shown.erase(at, odd.size() - 1)[at] = ' ';
  }
  return shown;
}

double text_width(std::string_view text, double size) {
  double widest = 0;
  for (double width = 0; !text.empty();) {
    const auto [code, bytes] = first_character(text);
    width = code == '\n' ? 0 : width + advance_of(code);
    widest = std::max(widest, width);
    text.remove_prefix(bytes);
  }
  return widest * size;
}

double text_height(std::string_view text, double size) {
  if (text.empty()) return 0;
  return static_cast<double>(1 + std::ranges::count(text, '\n')) * size * line_spacing;
}

std::string fitted_text(std::string_view text, double size, double width, std::size_t most_lines) {
  std::string whole = legible(text);
  if (static_cast<std::size_t>(std::ranges::count(whole, '\n')) >= most_lines)
    std::ranges::replace(whole, '\n', ' ');
  std::string lines;
  std::string_view rest = trim(whole);
  for (std::size_t line = 1; !rest.empty(); ++line) {
    std::size_t end = line_end(rest, width / size);
    const bool cut = line == most_lines && end < rest.size();
    if (cut) end = line_end(rest, width / size - 1);
    if (line > 1) lines += '\n';
    lines += trim(rest.substr(0, end));
    if (cut) return lines + "…";
    rest.remove_prefix(end < rest.size() && rest[end] == '\n' ? end + 1 : end);
  }
  return lines;
}

std::string markup_text(std::string_view text) {
  std::string escaped;
  for (const char c : legible(text)) {
    if (std::string_view("&<>\"'").find(c) == std::string_view::npos) {
      escaped += c;
    } else {
      escaped += fmt::format("&#x{:x};", static_cast<int>(c));
    }
  }
  return escaped;
}

}  // namespace talweg::picture
