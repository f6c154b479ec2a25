// Reading a whole table.
#include "talweg/read.hpp"

#include <array>
#include <utility>

#include "core/fail.hpp"
#include "io/row_source.hpp"

namespace talweg {

Table read(const std::string& path, const ReadOptions& options) {
  return io::open_rows(path, options)->collect();
}

Table read_bytes(std::string_view bytes, const std::string& source, const ReadOptions& options) {
  return io::open_rows(io::Input(bytes, source), options)->collect();
}

char mark_named(std::string_view name) {
  if (name.size() == 1) return name[0];
  constexpr std::array<std::pair<std::string_view, char>, 7> marks = {{{"comma", ','},
                                                                       {"semicolon", ';'},
                                                                       {"tab", '\t'},
                                                                       {"\\t", '\t'},
                                                                       {"space", ' '},
                                                                       {"point", '.'},
                                                                       {"dot", '.'}}};
  for (const auto& [word, mark] : marks) {
    if (name == word) return mark;
  }
  fail("'{}' names no mark; give comma, semicolon, tab, space, point, or one character", name);
}

}  // namespace talweg
