// Names for the value in one group: `ec50[A]`.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "talweg/fit.hpp"

namespace talweg {

struct GroupName {
  std::string name;
  std::string group;
};

/// The parts of `name[GROUP]`, if the text has that form. The group may be in quotes.
[[nodiscard]] std::optional<GroupName> as_group_name(std::string_view text);

/// A formula, with each `name[GROUP]` in backticks so that it parses as one name.
struct GroupFormula {
  explicit GroupFormula(std::string_view written);

  std::string text;
  /// Each of those names, as it is spelt.
  std::vector<std::string> names;
};

/// The options as they apply to one group; or, with no group, what they say of all alike. A value
/// that only some groups fix becomes a pair of equal bounds, so that all have the same slots.
[[nodiscard]] FitOptions options_of_group(FitOptions options,
                                          std::optional<std::string_view> group);

/// Refuses a `name[GROUP]` that has no such group, or stands where it has no meaning.
void check_group_names(const FitOptions& options, std::span<const std::string> groups);

}  // namespace talweg
