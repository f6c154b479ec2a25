// A counting sort, which groups the entries of a sparse matrix by row or by column.
#pragma once

#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

namespace talweg::linalg {

class Buckets {
 public:
  Buckets() = default;
  /// Groups the numbers below `count` by `key(number)`, which is below `keys`.
  template <class Key>
  Buckets(std::size_t keys, std::size_t count, const Key& key) : ends_(keys + 1), members_(count) {
    for (std::size_t k = 0; k < count; ++k) ++ends_[key(k) + 1];
    std::partial_sum(ends_.begin(), ends_.end(), ends_.begin());
    for (std::size_t k = 0; k < count; ++k)
      members_[ends_[key(k)]++] = static_cast<std::int32_t>(k);
  }

  /// In rising order.
  [[nodiscard]] std::span<const std::int32_t> operator[](std::size_t key) const {
    return {members_.data() + (key == 0 ? 0 : ends_[key - 1]), members_.data() + ends_[key]};
  }
  /// One group after another.
  [[nodiscard]] std::span<const std::int32_t> all() const { return members_; }

 private:
  std::vector<std::int32_t> ends_;
  std::vector<std::int32_t> members_;
};

}  // namespace talweg::linalg
