// Reading and adding to an array by a list of rows.
#include "expr/row_map.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cassert>
#include <limits>
#include <numeric>

#include "core/fail.hpp"

namespace talweg {

RowMap::RowMap(RowList rows, std::size_t range) : rows_(std::move(rows)), range_(range) {
  constexpr std::size_t longest = std::numeric_limits<std::int32_t>::max();
  if (rows_.empty() || range == 0 || std::max(size(), range) > longest)
    fail("an array must have from 1 to {} entries", longest);
  const auto [lowest, highest] = std::ranges::minmax(rows_);
  if (lowest < no_row || highest >= static_cast<std::int32_t>(range))
    fail("index {} lies outside an array of {}", lowest < no_row ? lowest : highest, range);
  if (lowest == no_row) gaps_ = std::ranges::count(rows_, no_row);

  const auto steps_by = [](std::span<const std::int32_t> part, std::int32_t step) {
    return std::ranges::adjacent_find(part, [&](auto a, auto b) { return b - a != step; }) ==
           part.end();
  };
  const std::int32_t first_step = size() == 1 ? 1 : rows_[1] - rows_[0];
  if (gaps_ == 0 && steps_by(rows_, first_step)) stride_ = first_step;

  hash_ = range;
  for (std::size_t first = 0; first < size(); first += group_size) {
    const auto part = std::span(rows_).subspan(first, std::min(group_size, size() - first));
    std::uint64_t mixed = 0;
    for (const std::int32_t row : part) mixed = 33 * mixed + row;
    hash_ = std::rotl(hash_ * 0x9e3779b97f4a7c15, 29) + mixed;
    const bool gaps = part.size() < group_size || (gaps_ > 0 && std::ranges::min(part) == no_row);
    groups_.push_back(gaps                ? Group::with_gaps
                      : steps_by(part, 1) ? Group::consecutive
                      : steps_by(part, 0) ? Group::repeated
                                          : Group::scattered);
  }
}

const RowMap::Sources& RowMap::sources() const {
  std::call_once(inverted_, [this] {
    RowList& starts = sources_.starts;
    starts.resize(range_ + 1);
    for (const std::int32_t row : rows_) {
      if (row != no_row) ++starts[row];
    }
    const auto [fewest, most] = std::ranges::minmax(std::span(starts).first(range_));
    sources_.fewest = fewest;
    sources_.most = most;
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    sources_.places.resize(size() - gaps_);
    for (auto place = static_cast<std::int32_t>(size()); place-- > 0;) {
      if (rows_[place] != no_row) sources_.places[--starts[rows_[place]]] = place;
    }
  });
  return sources_;
}

void RowMap::gather(const double* source, std::size_t first, std::span<double> out) const {
  assert(first % group_size == 0 && first + out.size() <= size());
  for (std::size_t done = 0; done < out.size(); done += group_size) {
    const std::int32_t* row = &rows_[first + done];
    double* to = &out[done];
    switch (groups_[(first + done) / group_size]) {
      case Group::consecutive:
        std::ranges::copy(std::span<const double, group_size>(source + *row, group_size), to);
        break;
      case Group::repeated:
        std::fill_n(to, group_size, double{source[*row]});
        break;
      case Group::scattered:
        for (std::size_t i = 0; i < group_size; ++i) to[i] = source[row[i]];
        break;
      case Group::with_gaps:
        for (std::size_t i = 0; i < std::min(group_size, out.size() - done); ++i)
          to[i] = row[i] == no_row ? 0 : source[row[i]];
    }
  }
}

void RowMap::scatter(std::span<const double> values, std::size_t first, double* target) const {
  assert(first % group_size == 0 && first + values.size() <= size());
  for (std::size_t done = 0; done < values.size(); done += group_size) {
    const std::int32_t* row = &rows_[first + done];
    const double* from = &values[done];
    switch (groups_[(first + done) / group_size]) {
      case Group::consecutive: {
        std::array<double, group_size> sums{};  // Apart from the target, so that it is vector code.
        for (std::size_t i = 0; i < group_size; ++i) sums[i] = target[*row + i] + from[i];
        std::ranges::copy(sums, target + *row);
        break;
      }
      case Group::repeated:
        target[*row] += std::reduce(from, from + group_size);
        break;
      case Group::scattered:
        for (std::size_t i = 0; i < group_size; ++i) target[row[i]] += from[i];
        break;
      case Group::with_gaps:
        for (std::size_t i = 0; i < std::min(group_size, values.size() - done); ++i) {
          if (row[i] != no_row) target[row[i]] += from[i];
        }
    }
  }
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
