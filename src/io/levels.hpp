// Finding a text among the distinct texts of its column, which are not stored a second time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace talweg::io {

/// A hash table of positions in a list of levels, with linear probing.
class LevelIndex {
 public:
  [[nodiscard]] std::optional<std::size_t> find(std::string_view text,
                                                std::span<const std::string> levels) const {
    if (slots_.empty()) return std::nullopt;
    const std::uint32_t hash = hash_of(text);
    for (std::size_t at = hash;; ++at) {
      const Slot& slot = slots_[at & (slots_.size() - 1)];
      if (slot.position == vacant) return std::nullopt;
      if (slot.hash == hash && levels[slot.position] == text) return slot.position;
    }
  }

  /// Appends a text that is not among the levels yet, and returns its position.
  std::size_t add(std::string text, std::vector<std::string>& levels) {
    if (2 * levels.size() >= slots_.size()) {
      std::vector<Slot> older(slots_.empty() ? 16 : 2 * slots_.size());
      older.swap(slots_);
      for (const Slot& slot : older) {
        if (slot.position != vacant) place(slot);
      }
    }
    place({hash_of(text), static_cast<std::uint32_t>(levels.size())});
    levels.push_back(std::move(text));
    return levels.size() - 1;
  }

 private:
  static constexpr std::uint32_t vacant = -1;

  struct Slot {
    std::uint32_t hash = 0;
    std::uint32_t position = vacant;
  };

  // Labels are short, and std::hash would take as long as all the rest of a row.
  static std::uint32_t hash_of(std::string_view text) {
    std::uint64_t hash = text.size();
    const auto mix = [&](std::uint64_t word) {
      hash = (hash ^ word) * 0x9E3779B97F4A7C15;
      hash ^= hash >> 32;
    };
    std::uint64_t word = 0;
    if (text.size() < sizeof word) {
      for (const char c : text) word = word << 8 | static_cast<unsigned char>(c);
    } else {
      for (std::size_t at = 0; at + sizeof word < text.size(); at += sizeof word) {
        std::memcpy(&word, &text[at], sizeof word);
        mix(word);
      }
      std::memcpy(&word, &text[text.size() - sizeof word], sizeof word);
    }
    mix(word);
    mix(0);
    return static_cast<std::uint32_t>(hash);
  }

  void place(Slot slot) {
    std::size_t at = slot.hash;
    while (slots_[at & (slots_.size() - 1)].position != vacant) ++at;
    slots_[at & (slots_.size() - 1)] = slot;
  }

  std::vector<Slot> slots_;
};

}  // namespace talweg::io
