// Refusing options for `peaks` that make no sense.
#pragma once

#include "talweg/peaks.hpp"

namespace talweg::peak_search {

/// `rows` is the number of rows that will be fitted.
void check_options(const PeaksOptions& options, std::size_t rows);

}  // namespace talweg::peak_search
