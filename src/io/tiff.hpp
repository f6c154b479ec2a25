// Writing maps as the pages of a TIFF file.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>

#include "core/output_file.hpp"

namespace talweg::io {

struct NamedMap {
  std::string name;
  /// By position, with the last index varying fastest.
  std::function<double(std::size_t)> value;
};

[[nodiscard]] bool has_tiff_ending(std::string_view path);

/// Each map has this shape, whose last two axes make a page of 64-bit floats. Commits the file.
void write_tiff(OutputFile& file, std::span<const NamedMap> maps,
                std::span<const std::size_t> shape);

}  // namespace talweg::io
