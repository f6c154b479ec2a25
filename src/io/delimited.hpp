// Delimited text as a source of rows.
#pragma once

#include <memory>

#include "io/row_source.hpp"

namespace talweg::io {

[[nodiscard]] std::unique_ptr<RowSource> open_delimited(Input input, const ReadOptions& options,
                                                        EmptyRows empty_rows);

}  // namespace talweg::io
