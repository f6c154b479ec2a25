// The few things most recently compiled, so that a formula or a function that is given again is not
// compiled again.
#pragma once

#include <algorithm>
#include <cstddef>
#include <list>
#include <optional>

namespace talweg {

/// For one thread at a time: make it thread_local.
template <class Entry>
class Recent {
 public:
  /// The latest entry that `matches`, which then counts as the newest; or null.
  template <class Test>
  [[nodiscard]] Entry* find(const Test& matches) {
    const auto found = std::ranges::find_if(entries_, matches);
    if (found == entries_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found);
    return &*found;
  }

  /// As `find`, for an entry that only one caller may use at a time: it is removed until kept
  /// again.
  template <class Test>
  [[nodiscard]] std::optional<Entry> take(const Test& matches) {
    if (find(matches) == nullptr) return {};
    std::optional<Entry> entry = std::move(entries_.front());
    entries_.pop_front();
    return entry;
  }

  void keep(Entry entry) {
    entries_.push_front(std::move(entry));
    if (entries_.size() > capacity) entries_.pop_back();
  }

 private:
  static constexpr std::size_t capacity = 32;
  std::list<Entry> entries_;
};

}  // namespace talweg
