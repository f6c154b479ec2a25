// Views of tables.
#include "talweg/table.hpp"

namespace talweg {

Data::Data(const Table& table) : source(table.source) {
  for (const Column& column : table.columns) {
    columns.push_back({column.name, column.values, column.unit, column.levels});
  }
  for (const PassedLines& lines : table.passed) {
    if (lines.among_rows) unread_rows += lines.last - lines.first + 1;
  }
}

}  // namespace talweg
