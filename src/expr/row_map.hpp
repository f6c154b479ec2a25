// A list of row numbers, by which a gather reads an array and a scatter adds to one.
#pragma once

#include <cstddef>
#include <mutex>
#include <optional>
#include <span>

#include "expr/rule.hpp"
#include "linalg/buckets.hpp"

namespace talweg {

using RowList = std::vector<std::int32_t>;
/// A gather reads zero from it, and a scatter drops what is sent to it.
inline constexpr std::int32_t no_row = -1;

class RowMap final : public Rule {
 public:
  /// The inverse: the places in the list that name each row, in rising order.
  struct Sources {
    /// By the row plus one, so that the gaps come first.
    linalg::Buckets places;
    /// The number of places of the row that has the most, and the fewest.
    std::size_t most = 0;
    std::size_t fewest = 0;

    [[nodiscard]] std::span<const std::int32_t> operator[](std::size_t row) const {
      return places[row + 1];
    }
  };

  /// Refuses an empty list, and a row that is neither below `range` nor `no_row`.
  RowMap(RowList rows, std::size_t range);

  [[nodiscard]] const RowList& rows() const { return rows_; }
  [[nodiscard]] std::size_t size() const { return rows_.size(); }
  [[nodiscard]] std::size_t range() const { return range_; }
  /// How many entries are `no_row`.
  [[nodiscard]] std::size_t gaps() const { return gaps_; }
  /// The step from each row to the next, if there are no gaps and it is always the same.
  [[nodiscard]] std::optional<std::int32_t> stride() const { return stride_; }
  [[nodiscard]] const Sources& sources() const;

  [[nodiscard]] bool equals(const Rule& other) const override;
  [[nodiscard]] std::uint64_t hash() const override { return hash_; }

 private:
  RowList rows_;
  std::size_t range_;
  std::size_t gaps_ = 0;
  std::optional<std::int32_t> stride_;
  std::uint64_t hash_ = 0;
  mutable std::once_flag inverted_;
  mutable Sources sources_;
};

using SharedMap = std::shared_ptr<const RowMap>;

[[nodiscard]] inline SharedMap make_map(RowList rows, std::size_t range) {
  return std::make_shared<const RowMap>(std::move(rows), range);
}

[[nodiscard]] inline SharedMap shared(const RowMap& map) {
  return std::static_pointer_cast<const RowMap>(map.shared_from_this());
}

/// If the list and its range are both `whole` records, and each record of the list reads its own
/// record in the same way: the map for `part` records. Otherwise null.
[[nodiscard]] SharedMap first_records(const RowMap& map, std::size_t whole, std::size_t part);

/// The list whose entry i is `row_at(i)`.
template <class RowAt>
[[nodiscard]] RowList list_rows(std::size_t count, const RowAt& row_at) {
  RowList rows(count);
  for (std::size_t i = 0; i < count; ++i) rows[i] = static_cast<std::int32_t>(row_at(i));
  return rows;
}

}  // namespace talweg
