// The few things most recently compiled, so that a function that is traced again is not compiled
// again.
#pragma once

#include <algorithm>
#include <cstddef>
#include <list>
#include <optional>

namespace talweg::python {

/// The GIL guards it.
template <class Entry>
class Recent {
 public:
  /// Removes the latest entry that `matches`, and returns it.
  template <class Test>
  [[nodiscard]] std::optional<Entry> take(const Test& matches) {
    const auto found = std::ranges::find_if(entries_, matches);
    if (found == entries_.end()) return {};
    std::optional<Entry> entry = std::move(*found);
    entries_.erase(found);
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

}  // namespace talweg::python
