// What a node needs beyond its operands: the row numbers of a gather, or the code of a call.
#pragma once

#include <cstdint>
#include <memory>
#include <unordered_map>
#include <vector>

namespace talweg {

/// Never changes, and is always owned by a shared_ptr, so graphs and programs can share it.
class Rule : public std::enable_shared_from_this<Rule> {
 public:
  virtual ~Rule() = default;

  /// Equal rules on equal operands are one node. By default a rule equals only itself.
  [[nodiscard]] virtual bool equals(const Rule& other) const { return this == &other; }
  [[nodiscard]] virtual std::uint64_t hash() const { return 0; }
};

/// Holds one of each set of equal rules.
class RulePool {
 public:
  /// The number of the rule that equals this one, which is added if there is none.
  std::int32_t add(const Rule& rule) {
    const auto [first, last] = numbers_.equal_range(rule.hash());
    for (auto entry = first; entry != last; ++entry) {
      const Rule& known = (*this)[entry->second];
      if (&known == &rule || known.equals(rule)) return entry->second;
    }
    rules_.push_back(rule.shared_from_this());
    return numbers_.emplace(rule.hash(), rules_.size() - 1)->second;
  }

  [[nodiscard]] const Rule& operator[](std::size_t number) const { return *rules_[number]; }

  [[nodiscard]] bool operator==(const RulePool& other) const {
    return std::equal(rules_.begin(), rules_.end(), other.rules_.begin(), other.rules_.end(),
                      [](const auto& a, const auto& b) { return a->equals(*b); });
  }

 private:
  std::vector<std::shared_ptr<const Rule>> rules_;
  std::unordered_multimap<std::uint64_t, std::int32_t> numbers_;
};

}  // namespace talweg
