// How a file was read, as text and as JSON.
#pragma once

#include <string>

#include "talweg/table.hpp"

namespace talweg {

/// The columns, their units and ranges, and the lines that were passed over.
[[nodiscard]] std::string table_text(const Table& table);
[[nodiscard]] std::string table_json(const Table& table);

}  // namespace talweg
