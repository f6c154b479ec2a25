// Choosing the reader for a file, and gathering its rows into columns.
#include "io/row_source.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <utility>

#include "core/fail.hpp"
#include "io/array.hpp"
#include "io/lines.hpp"

namespace talweg::io {
namespace {

class ArraySource final : public RowSource {
 public:
  ArraySource(Input input, const ReadOptions& options)
      : sized_(input.size()), reader_(std::move(input), options.missing) {
    const ArrayLayout& header = reader_.layout();
    table_.source = reader_.name();
    if (header.shape.empty() || header.shape.size() > 2) {
      fail("{} has {} dimensions, but a table has one or two; batch reads any number",
           table_.source, header.shape.size());
    }
    if (header.count() == 0) fail("{} holds an empty array", table_.source);
    const std::size_t columns = header.count() / header.shape[0];
    if (columns > most_columns) {
      fail("{} has {} columns, and the limit is {}; save its transpose, with one point in each row",
           table_.source, columns, most_columns);
    }
    table_.columns.resize(columns);
    table_.format = fmt::format("{} of {}", header.format, header.type_name());
  }

  std::size_t next(std::span<double> block) override {
    return reader_.read(block.first(block.size() / width() * width())) / width();
  }

  // A header that came through a pipe has not been checked against the data.
  [[nodiscard]] std::size_t expected_rows() const override {
    return sized_ ? reader_.layout().shape[0] : 0;
  }

 private:
  bool sized_;
  ArrayReader reader_;
};

// Advice on the whole pages within the values.
void advise_pages(std::span<double> values, int advice) {
  static const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  void* start = values.data();
  std::size_t bytes = values.size_bytes();
  if (std::align(page, page, start, bytes) != nullptr) madvise(start, bytes / page * page, advice);
}

// Room that is never written costs no memory. A vector that outgrows its room would briefly need
// twice its size, so the old pages are given back as they are copied.
void make_room(std::vector<double>& values, std::size_t capacity) {
  constexpr std::size_t piece = 1 << 17;
  std::vector<double> larger;
  larger.reserve(capacity);
#ifdef MADV_HUGEPAGE
  if (capacity >= 4 * piece) advise_pages({larger.data(), capacity}, MADV_HUGEPAGE);
#endif
  for (std::size_t done = 0; done < values.size(); done += piece) {
    const auto part = std::span(values).subspan(done, std::min(piece, values.size() - done));
    larger.insert(larger.end(), part.begin(), part.end());
    if (values.size() >= piece / 16) advise_pages(part, MADV_DONTNEED);
  }
  values = std::move(larger);
}

}  // namespace

Table RowSource::collect() {
  constexpr std::size_t values_per_block = 2048;
  constexpr std::size_t fewest_rows = 16;
  const std::size_t stride = width();
  const std::size_t block_size = std::max(fewest_rows, values_per_block / stride) * stride;
  const auto block = std::make_unique_for_overwrite<double[]>(block_size);
  std::vector<std::vector<double>> columns(stride);
  std::size_t total = 0;
  while (const std::size_t rows = next({block.get(), block_size})) {
    const std::size_t needed = total + rows;
    const std::size_t expected = expected_rows();
    for (std::size_t column = 0; column < stride; ++column) {
      std::vector<double>& values = columns[column];
      if (needed > values.capacity()) {
        make_room(values, std::max({needed, expected + expected / 16, 2 * total}));
      }
      values.resize(needed);
      for (std::size_t row = 0; row < rows; ++row)
        values[total + row] = block[row * stride + column];
    }
    total = needed;
  }
  for (std::size_t column = 0; column < stride; ++column) {
    table_.columns[column].values = std::move(columns[column]);
  }
  return std::move(table_);
}

std::unique_ptr<RowSource> open_rows(Input input, const ReadOptions& options,
                                     EmptyRows empty_rows) {
  if (is_zip(input)) return open_workbook(std::move(input), options, empty_rows);
  if (options.table.number == 0 && !options.table.name.empty())
    fail("{} is no workbook, so it has no sheet {}; --table takes a number or all", input.name(),
         excerpt(options.table.name));
  if (is_array(input)) {
    if (options.skip > 0)
      fail("{} is an array, with no lines to skip; choose its rows with --range or --where",
           input.name());
    return std::make_unique<ArraySource>(std::move(input), options);
  }
  input = decoded(std::move(input), options.encoding);
  require_plain_text(input);
  if (is_jcamp(input)) return open_jcamp(std::move(input), options);
  return open_delimited(std::move(input), options, empty_rows);
}

}  // namespace talweg::io
