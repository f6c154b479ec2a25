// What the targets share. Any bytes must give a sound table or an InputError.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "talweg/error.hpp"
#include "talweg/read.hpp"

namespace talweg::fuzz {

inline std::string_view as_text(const std::uint8_t* bytes, std::size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

inline bool is_sound(const Table& table) {
  for (const Column& column : table.columns) {
    if (column.values.size() != table.rows()) return false;
    const auto levels = static_cast<double>(column.levels.size());
    for (const double value : column.values) {
      if (levels > 0 && (value < 0 || value >= levels || value > std::floor(value))) return false;
    }
  }
  return table.rows() > 0;
}

/// Whether the bytes were accepted.
inline bool read_and_check(std::string_view bytes, const ReadOptions& options) {
  try {
    if (!is_sound(read_bytes(bytes, "input", options))) std::abort();
    return true;
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace talweg::fuzz
