// What commands print and write.
#include "output.hpp"

#include <algorithm>
#include <cmath>

#include "core/printable.hpp"
#include "io/csv_writer.hpp"

namespace talweg::cli {

void print_report(const Arguments& arguments, std::string_view report) {
  write_file(arguments.prints_file() ? "/dev/stderr" : "-", printable_lines(report));
}

void write_table(const std::string& path, const Table& table, std::string_view comment) {
  OutputFile file(path);
  if (!comment.empty()) {
    // A separator would start a new cell, which a spreadsheet might run.
    std::string line = "# " + printable(comment) + "\n";
    std::ranges::replace_if(line, [](char c) { return c == ',' || c == ';'; }, ' ');
    file.write(line);
  }
  io::CsvWriter writer(file);
  for (const Column& column : table.columns) writer.text(column.name);
  writer.end_row();
  for (std::size_t row = 0; row < table.rows(); ++row) {
    for (const Column& column : table.columns) {
      const double value = column.values[row];
      if (column.levels.empty() || std::isnan(value)) {
        writer.number(value);
      } else {
        writer.text(column.levels[static_cast<std::size_t>(value)]);
      }
    }
    writer.end_row();
  }
  writer.commit();
}

}  // namespace talweg::cli
