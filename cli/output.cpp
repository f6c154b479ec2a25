// What commands print and write.
#include "output.hpp"

#include <cmath>
#include <filesystem>

#include "core/interrupt.hpp"
#include "core/printable.hpp"

namespace talweg::cli {

void complain(std::string_view message) {
  std::fprintf(stderr, "talweg: %s\n", printable_lines(message).c_str());
}

void print_report(const Arguments& arguments, std::string_view report) {
  write_file(arguments.prints_file() ? "/dev/stderr" : "-", printable_lines(report));
}

bool should_write(const Arguments& arguments, std::string_view option, bool failed) {
  if (!arguments.has(option)) return false;
  const std::string path = arguments.text(option);
  // After an interruption, OutputFile itself keeps an older file.
  if (!failed || interrupted() || descriptor_named(path)) return true;
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error) || std::filesystem::is_empty(path, error))
    return true;
  complain(fmt::format("the run did not converge, so the older {} is kept", printable(path)));
  return false;
}

void write_table(const std::string& path, const Table& table, std::string_view preamble) {
  OutputFile file(path);
  file.write(preamble);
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

void write_surfaces(const std::string& path, std::span<const std::string> header,
                    std::span<const Surface> surfaces) {
  CsvFile writer(path, header);
  const std::vector<std::vector<double>>& axes = surfaces[0].axes;
  std::vector<double> row(header.size());
  for (std::size_t k = 0; k < surfaces[0].values.size(); ++k) {
    for (std::size_t i = axes.size(), index = k; i-- > 0; index /= axes[i].size())
      row[i] = axes[i][index % axes[i].size()];
    for (std::size_t i = 0; i < surfaces.size(); ++i) row[axes.size() + i] = surfaces[i].values[k];
    writer.row(row);
  }
  writer.commit();
}

}  // namespace talweg::cli
