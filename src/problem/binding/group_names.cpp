// Finding `name[GROUP]` in formulas and options.
#include "problem/binding/group_names.hpp"

#include <algorithm>
#include <cctype>

#include "core/fail.hpp"
#include "core/text.hpp"

namespace talweg {
namespace {

bool is_quote(char c) { return c == '"' || c == '\'' || c == '`'; }

bool can_be_in_name(unsigned char c) {
  return std::isalnum(c) != 0 || c == '_' || c == '.' || c >= 0x80;
}

// Keeps what names no group, and gives the group's own their plain names. Returns those.
template <class Item>
std::vector<Item> take_own(std::vector<Item>& items, std::optional<std::string_view> group) {
  std::vector<Item> own;
  std::erase_if(items, [&](const Item& item) {
    const std::optional<GroupName> parts = as_group_name(item.name);
    if (parts && parts->group == group) own.emplace_back(item).name = parts->name;
    return parts.has_value();
  });
  return own;
}

template <class Item>
bool has_name(const std::vector<Item>& items, const std::string& name) {
  return std::ranges::count(items, name, &Item::name) > 0;
}

// The group's own replace those for all.
template <class Item>
void prefer_own(std::vector<Item>& items, std::optional<std::string_view> group) {
  const std::vector<Item> own = take_own(items, group);
  std::erase_if(items, [&](const Item& item) { return has_name(own, item.name); });
  items.insert(items.end(), own.begin(), own.end());
}

void require_group(const std::string& spelt, std::span<const std::string> groups) {
  const std::optional<GroupName> parts = as_group_name(spelt);
  if (!parts || std::ranges::count(groups, parts->group) > 0) return;
  if (groups.empty())
    fail("'{}' names a group, but the fit has none; divide the rows with --by", spelt);
  fail("there is no group '{}' for {}; the groups are {}{}", parts->group, spelt,
       list_in_words(groups), suggestion(parts->group, groups));
}

}  // namespace

std::optional<GroupName> as_group_name(std::string_view text) {
  const std::size_t open = text.find('[');
  if (open == 0 || open == std::string_view::npos || !text.ends_with(']')) return {};
  std::string_view group = trim(text.substr(open + 1, text.size() - open - 2));
  if (group.size() >= 2 && is_quote(group.front()) && group.back() == group.front())
    group = group.substr(1, group.size() - 2);
  return GroupName{std::string(text.substr(0, open)), std::string(group)};
}

GroupFormula::GroupFormula(std::string_view written) {
  for (std::size_t at = 0; at < written.size();) {
    std::size_t end = at + 1;
    if (is_quote(written[at])) {
      end = std::min(written.find(written[at], end), written.size() - 1) + 1;
    } else if (can_be_in_name(written[at])) {
      while (end < written.size() && can_be_in_name(written[end])) ++end;
    }
    const std::string_view word = written.substr(at, end - at);
    at = end;
    if (!can_be_in_name(word[0]) || !written.substr(end).starts_with('[')) {
      text += word;
      continue;
    }
    // A label may have brackets of its own, as "[Ca] high" has.
    for (int depth = 0; at == end || depth > 0; ++at) {
      if (at == written.size()) fail("the '[' after {} in '{}' is never closed", word, written);
      depth += written[at] == '[' ? 1 : written[at] == ']' ? -1 : 0;
    }
    names.push_back(fmt::format("{}{}", word, written.substr(end, at - end)));
    text += fmt::format("`{}`", names.back());
  }
}

FitOptions options_of_group(FitOptions options, std::optional<std::string_view> group) {
  std::vector<std::string> partly_fixed;
  for (const NamedValue& fixed : options.fix) {
    if (const auto parts = as_group_name(fixed.name)) partly_fixed.push_back(parts->name);
  }
  prefer_own(options.start.named, group);
  prefer_own(options.bounds, group);
  prefer_own(options.fix, group);
  std::erase_if(options.fix, [&](const NamedValue& fixed) {
    if (std::ranges::count(partly_fixed, fixed.name) == 0) return false;
    options.bounds.push_back({fixed.name, fixed.value, fixed.value});
    return true;
  });
  return options;
}

void check_group_names(const FitOptions& options, std::span<const std::string> groups) {
  const auto check_option = [&](const std::string& spelt) {
    require_group(spelt, groups);
    const std::optional<GroupName> parts = as_group_name(spelt);
    if (parts && std::ranges::count(options.share, parts->name) > 0)
      fail("'{0}' is shared, so no group has its own; write {0} for {1}", parts->name, spelt);
  };
  for (const NamedValue& start : options.start.named) check_option(start.name);
  for (const Bound& bound : options.bounds) check_option(bound.name);
  for (const NamedValue& fixed : options.fix) check_option(fixed.name);

  std::vector<std::string> formulas = options.test;
  for (const Definition& derived : options.derive) formulas.push_back(derived.formula);
  for (const std::string& formula : formulas) {
    for (const std::string& spelt : GroupFormula(formula).names) require_group(spelt, groups);
  }

  std::vector<std::string> for_all = options.subject_to;
  for_all.insert(for_all.end(), options.penalty.begin(), options.penalty.end());
  for (const auto& [name, formula] : options.ties) for_all.insert(for_all.end(), {name, formula});
  for (const Definition& derived : options.derive) for_all.push_back(derived.name);
  for (const std::string& formula : for_all) {
    for (const std::string& spelt : GroupFormula(formula).names) {
      fail(
          "{} cannot stand in a tie, a constraint, a penalty or a new name, which are the same for "
          "every group; it can be fixed, bounded, started, derived from or tested",
          spelt);
    }
  }
}

}  // namespace talweg
