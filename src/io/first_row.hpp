// What the values in a table's first rows say about its header.
#pragma once

#include <optional>

#include "io/header.hpp"
#include "io/layout.hpp"

namespace talweg::io {

/// R and pandas write no name above their row numbers. Where the names are one short, moves them to
/// the last columns, or sets the layout's doubt if it cannot be told which column has none.
void place_short_header(Lines lines, std::optional<Header>& header, Layout& layout);

/// Sets the layout's doubt if its first row is 0, 1, ..., and is out of keeping with the next rows.
void doubt_counting_row(Lines lines, Layout& layout);

}  // namespace talweg::io
