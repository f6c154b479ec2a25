// Keeping text in a CSV file from running as a spreadsheet formula, and reading it back.
#include "io/formula_guard.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <string_view>

#include "core/text.hpp"

namespace talweg::io {
namespace {

// Apostrophes are passed over too, so that text which has its own gets one more, and keeps them.
bool starts_like_formula(std::string_view text) {
  constexpr std::array<std::string_view, 8> signs = {"=",      "+",      "-",      "@",
                                                     "\uFF1D", "\uFF0B", "\uFF0D", "\uFF20"};
  text.remove_prefix(std::min(text.find_first_not_of(" \"'"), text.size()));
  return std::ranges::any_of(signs, [&](auto sign) { return text.starts_with(sign); });
}

}  // namespace

std::string guarded(const std::string& text) {
  if (std::isfinite(to_number(text).value_or(NAN))) return text;
  std::string safe;
  for (std::size_t at = 0; at < text.size(); safe += text[at++]) {
    const bool starts_cell = at == 0 || text[at - 1] == ';';
    if (starts_cell && starts_like_formula(std::string_view(text).substr(at))) safe += '\'';
  }
  return safe;
}

std::string unguarded(std::string text) {
  std::size_t kept = 0;
  char before = ';';
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c != '\'' || before != ';' || !starts_like_formula(std::string_view(text).substr(at)))
      text[kept++] = c;
    before = c;
  }
  text.resize(kept);
  return text;
}

}  // namespace talweg::io
