// The training rows, in pages: in the caller's arrays, in memory, or in a temporary file.
#include "train/rows/store.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cassert>
#include <cerrno>
#include <cstring>

#include "core/fail.hpp"
#include "core/order.hpp"
#include "core/output_file.hpp"
#include "core/random.hpp"
#include "core/threads.hpp"

namespace talweg::training {
namespace {

// Small enough that a window of them mixes a sorted file well, and large enough to read quickly.
constexpr std::size_t numbers_per_page = std::size_t{1} << 14;
constexpr std::size_t bytes_per_write = std::size_t{1} << 21;

[[noreturn]] void refuse_temporary_file() {
  fail(
      "cannot keep the rows in a temporary file: {}; set TMPDIR to a folder with room, or raise "
      "--memory",
      std::strerror(errno));
}

std::FILE* open_temporary_file() {
  std::FILE* file = temporary_file();
  if (file == nullptr) refuse_temporary_file();
  return file;
}

}  // namespace

Page Page::slice(std::size_t first, std::size_t count) const {
  Page part = *this;
  part.rows = count;
  if (sparse()) part.starts += first;
  if (!sparse()) part.values += first * width;
  part.y += first;
  if (weights != nullptr) part.weights += first;
  return part;
}

Page RowBuffer::view(std::size_t width) const {
  return {y.size(),
          width,
          values.data(),
          starts.empty() ? nullptr : starts.data(),
          indices.data(),
          y.data(),
          weights.empty() ? nullptr : weights.data()};
}

Store::Store(const Page& rows)
    : width_(rows.width),
      sparse_(rows.sparse()),
      weighted_(rows.weights != nullptr),
      rows_(rows.rows),
      entries_(rows.entries()),
      resident_(rows) {
  cut_into_pages(rows);
}

Store::Store(std::size_t width, bool sparse, bool weighted, std::size_t memory)
    : width_(width), sparse_(sparse), weighted_(weighted), memory_(memory) {
  // Room that is never written costs nothing, whereas growing needs the old and the new at once.
  constexpr std::size_t most_reserved = std::size_t{64} << 20;
  if (sparse) owned_.starts = {0};
  owned_.values.reserve(std::min(memory, most_reserved) / sizeof(double) + width);
}

void Store::add(const Page& from, std::size_t row) {
  const std::size_t before = owned_.values.size();
  if (from.sparse() == sparse_) {
    const std::size_t first = from.start(row);
    const std::size_t end = from.start(row + 1);
    owned_.values.insert(owned_.values.end(), from.values + first, from.values + end);
    if (sparse_)
      owned_.indices.insert(owned_.indices.end(), from.indices + first, from.indices + end);
  } else {
    owned_.values.resize(before + width_);
    from.for_entries(
        row, [&](std::size_t column, double value) { owned_.values[before + column] = value; });
  }
  end_row(from, row, before);
}

void Store::end_row(const Page& from, std::size_t row, std::size_t before) {
  if (sparse_) owned_.starts.push_back(static_cast<std::int64_t>(owned_.values.size()));
  owned_.y.push_back(from.y[row]);
  if (weighted_) owned_.weights.push_back(from.weights[row]);
  ++rows_;
  entries_ += owned_.values.size() - before;
  const std::size_t numbers =
      owned_.values.size() + owned_.starts.size() + owned_.y.size() + owned_.weights.size();
  const std::size_t bytes = sizeof(double) * numbers + sizeof(std::int32_t) * owned_.indices.size();
  if (bytes > (on_disk() ? bytes_per_write : memory_)) spill();
}

void Store::finish(std::size_t width, std::int32_t first_column) {
  width_ = width;
  first_column_ = first_column;
  if (on_disk()) {
    spill();
    owned_ = {};
    if (std::fflush(file_.get()) != 0) refuse_temporary_file();
    return;
  }
  for (std::int32_t& index : owned_.indices) index -= first_column;
  resident_ = owned_.view(width);
  cut_into_pages(resident_);
}

Store Store::with_columns(const Indices& columns) const {
  Store narrow(columns.size(), sparse_, weighted_, on_disk() ? memory_ : no_memory_limit);
  std::vector<std::int32_t> places(sparse_ ? width_ : 0, -1);
  for (std::size_t k = 0; k < columns.size() && sparse_; ++k)
    places[columns[k]] = static_cast<std::int32_t>(k);
  RowBuffer buffer;
  RowBuffer& to = narrow.owned_;
  for (const std::size_t number : pages()) {
    stop_if_interrupted();
    const Page page = load(number, buffer);
    for (std::size_t row = 0; row < page.rows; ++row) {
      const std::size_t before = to.values.size();
      if (sparse_) {
        page.for_entries(row, [&](std::size_t j, double value) {
          if (places[j] < 0) return;
          to.values.push_back(value);
          to.indices.push_back(places[j]);
        });
      } else {
        for (const std::size_t j : columns) to.values.push_back(page.values[row * width_ + j]);
      }
      narrow.end_row(page, row, before);
    }
  }
  narrow.finish(columns.size());
  return narrow;
}

void Store::cut_into_pages(const Page& rows) {
  if (rows.rows == 0) return;
  const std::size_t most =
      std::max<std::size_t>(numbers_per_page / (rows.entries() / rows.rows + 1), 1);
  const std::size_t count = (rows.rows + most - 1) / most;
  for (std::size_t page = 0; page < count; ++page) {
    const std::size_t first = page * rows.rows / count;
    const std::size_t end = (page + 1) * rows.rows / count;
    extents_.push_back({end - first, rows.start(end) - rows.start(first), first});
  }
}

void Store::spill() {
  const bool first_time = !on_disk();
  if (first_time) file_.reset(open_temporary_file());
  const auto write = [&](const auto* numbers, std::size_t count) {
    if (count > 0 && std::fwrite(numbers, sizeof(*numbers), count, file_.get()) != count)
      refuse_temporary_file();
    written_ += count * sizeof(*numbers);
  };
  const Page rows = owned_.view(width_);
  const std::size_t known = extents_.size();
  cut_into_pages(rows);
  for (Extent& extent : std::span(extents_).subspan(known)) {
    const Page page = rows.slice(extent.position, extent.rows);
    extent.position = written_;
    write(page.values + page.start(0), extent.entries);
    write(page.y, page.rows);
    if (weighted_) write(page.weights, page.rows);
    if (sparse_) write(page.indices + page.start(0), extent.entries);
    if (sparse_) write(page.starts + 1, page.rows);
  }
  // Later writes are small, and reuse their memory.
  if (first_time) owned_ = {};
  for (Vector* numbers : {&owned_.values, &owned_.y, &owned_.weights}) numbers->clear();
  owned_.indices.clear();
  owned_.starts.assign(sparse_ ? 1 : 0, 0);
}

Pages Store::pages() const { return first_places(extents_.size()); }

std::size_t Store::rows_in(std::span<const std::size_t> pages) const {
  std::size_t rows = 0;
  for (const std::size_t page : pages) rows += extents_[page].rows;
  return rows;
}

Page Store::load(std::size_t page, RowBuffer& buffer) const {
  if (on_disk()) return load({&page, 1}, buffer);
  return resident_.slice(extents_[page].position, extents_[page].rows);
}

Page Store::load(std::span<const std::size_t> pages, RowBuffer& buffer) const {
  assert(on_disk() || pages.size() == extents_.size());
  if (!on_disk()) return resident_;
  // A buffer that must grow gives up its old memory first.
  const auto resize = [](auto& numbers, std::size_t count) {
    if (count > numbers.capacity()) {
      std::decay_t<decltype(numbers)>().swap(numbers);
      numbers.reserve(count + count / 8);
    }
    numbers.resize(count);
  };
  std::size_t entries = 0;
  std::size_t rows = rows_in(pages);
  for (const std::size_t page : pages) entries += extents_[page].entries;
  resize(buffer.values, entries);
  resize(buffer.y, rows);
  resize(buffer.weights, weighted_ ? rows : 0);
  resize(buffer.indices, sparse_ ? entries : 0);
  resize(buffer.starts, sparse_ ? rows + 1 : 0);
  entries = rows = 0;
  for (const std::size_t page : pages) {
    const Extent& extent = extents_[page];
    auto position = static_cast<off_t>(extent.position);
    const auto read = [&](auto* numbers, std::size_t count) {
      const auto bytes = static_cast<ssize_t>(count * sizeof(*numbers));
      if (pread(fileno(file_.get()), numbers, bytes, position) != bytes) refuse_temporary_file();
      position += bytes;
    };
    read(buffer.values.data() + entries, extent.entries);
    read(buffer.y.data() + rows, extent.rows);
    if (weighted_) read(buffer.weights.data() + rows, extent.rows);
    if (sparse_) {
      read(buffer.indices.data() + entries, extent.entries);
      const auto ends = std::span(buffer.starts).subspan(rows + 1, extent.rows);
      read(ends.data(), extent.rows);
      const auto shift = static_cast<std::int64_t>(entries + extent.entries) - ends.back();
      for (std::int64_t& end : ends) end += shift;
    }
    entries += extent.entries;
    rows += extent.rows;
  }
  for (std::int32_t& index : buffer.indices) index -= first_column_;
  return buffer.view(width_);
}

std::size_t Store::part_count(const Pages& pages, std::size_t sums) const {
  constexpr std::size_t most_parts = 64;
  constexpr std::size_t most_sums = std::size_t{1} << 21;
  constexpr std::size_t least_work = std::size_t{1} << 16;
  const std::size_t work = rows_in(pages) * row_length();
  const std::size_t worthwhile = std::min(work / std::max(2 * sums, least_work), pages.size());
  return std::clamp<std::size_t>(worthwhile, 1,
                                 std::clamp<std::size_t>(most_sums / sums, 2, most_parts));
}

void Store::for_pages(
    const Pages& pages, std::size_t parts, int threads,
    const std::function<void(const Page&, std::size_t, std::size_t)>& visit) const {
  parallel_for(parts, threads, [&](std::size_t part, std::size_t worker) {
    RowBuffer buffer;
    for (std::size_t k = part * pages.size() / parts; k < (part + 1) * pages.size() / parts; ++k) {
      stop_if_interrupted();
      visit(load(pages[k], buffer), part, worker);
    }
  });
}

Pages thinned(const Pages& pages, std::size_t factor) {
  Random random(pages.size());
  Pages sample;
  for (std::size_t first = 0; first < pages.size(); first += factor) {
    sample.push_back(pages[first + random.below(std::min(factor, pages.size() - first))]);
  }
  return sample;
}

}  // namespace talweg::training
