// The names of the methods.
#include <fmt/ranges.h>

#include <algorithm>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "solve/methods/recipe.hpp"

namespace talweg {
namespace {

std::vector<std::string> listed_methods() {
  std::vector<std::string> names;
  for (const descent::Recipe& recipe : descent::recipes().subspan(1))
    names.emplace_back(recipe.name);
  return names;
}

}  // namespace

std::string descent::method_names() { return fmt::to_string(fmt::join(listed_methods(), ", ")); }

std::string_view to_string(Method method) { return descent::recipe_of(method).name; }

Method method_named(std::string_view name) {
  if (name.empty()) return Method::automatic;
  const std::span<const descent::Recipe> all = descent::recipes();
  const auto found = std::ranges::find(all, lower_case(name), &descent::Recipe::name);
  if (found != all.end()) return found->method;
  fail("there is no method '{}'{}\nThe methods are {}", name, suggestion(name, listed_methods()),
       descent::method_names());
}

}  // namespace talweg
