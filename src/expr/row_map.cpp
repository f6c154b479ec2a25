// Checking, inverting and shortening a list of rows.
#include "expr/row_map.hpp"

#include <algorithm>
#include <bit>
#include <limits>

#include "core/fail.hpp"

namespace talweg {

RowMap::RowMap(RowList rows, std::size_t range) : rows_(std::move(rows)), range_(range) {
  constexpr std::size_t longest = std::numeric_limits<std::int32_t>::max();
  if (rows_.empty() || range == 0 || std::max(size(), range) > longest)
    fail("an array must have from 1 to {} entries", longest);
  // The loop has no early exit, so that it is vector code.
  std::uint32_t gaps = 0;
  std::uint32_t strays = 0;
  std::uint32_t sum = 0;
  const auto is_stray = [end = static_cast<std::int32_t>(range)](std::int32_t row) {
    return row < no_row || row >= end;
  };
  for (const std::int32_t row : rows_) {
    gaps += row == no_row ? 1 : 0;
    strays += is_stray(row) ? 1 : 0;
    sum += row;
  }
  if (strays != 0)
    fail("index {} lies outside an array of {}", *std::ranges::find_if(rows_, is_stray), range);
  gaps_ = gaps;

  const std::int32_t step = size() == 1 ? 1 : rows_[1] - rows_[0];
  const auto is_uneven = [&](std::int32_t a, std::int32_t b) { return b - a != step; };
  if (gaps_ == 0 && std::ranges::adjacent_find(rows_, is_uneven) == rows_.end()) stride_ = step;

  constexpr std::size_t sampled = 64;
  hash_ = range << 32 | sum;
  for (std::size_t i = 0; i < size(); i += size() / sampled + 1)
    hash_ = std::rotl(hash_ * 0x9e3779b97f4a7c15, 29) + rows_[i];
}

const RowMap::Sources& RowMap::sources() const {
  std::call_once(inverted_, [this] {
    sources_ = {{range_ + 1, size(), [&](std::size_t i) { return rows_[i] + 1; }}, 0, size()};
    for (std::size_t row = 0; row < range_; ++row) {
      sources_.most = std::max(sources_.most, sources_[row].size());
      sources_.fewest = std::min(sources_.fewest, sources_[row].size());
    }
  });
  return sources_;
}

SharedMap first_records(const RowMap& map, std::size_t whole, std::size_t part) {
  if (map.size() % whole != 0 || map.range() % whole != 0) return {};
  const std::size_t width = map.size() / whole;
  const std::size_t step = map.range() / whole;
  const auto regular = [&](std::size_t i) -> std::ptrdiff_t {
    const std::int32_t first = map.rows()[i % width];
    return first == no_row ? no_row : static_cast<std::ptrdiff_t>(first + i / width * step);
  };
  for (std::size_t i = 0; i < map.size(); ++i) {
    if (map.rows()[i] != regular(i)) return {};
  }
  return make_map(list_rows(part * width, regular), part * step);
}

bool RowMap::equals(const Rule& other) const {
  const auto* map = dynamic_cast<const RowMap*>(&other);
  return map != nullptr && map->range_ == range_ && map->rows_ == rows_;
}

}  // namespace talweg
