// The names of the methods.
#include "talweg/method.hpp"

#include <algorithm>
#include <array>

#include "core/fail.hpp"
#include "core/text.hpp"

namespace talweg {
namespace {
constexpr std::array<std::string_view, 14> method_names = {
    "auto", "lm",   "gd",    "momentum", "nesterov",    "adam", "sgd",
    "cg",   "bfgs", "lbfgs", "newton",   "nelder-mead", "grid", "de"};
}

std::string_view to_string(Method method) {
  return method_names.at(static_cast<std::size_t>(method));
}

Method method_named(std::string_view name) {
  if (name.empty()) return Method::automatic;
  const auto* found = std::ranges::find(method_names, lower_case(name));
  if (found != method_names.end()) return static_cast<Method>(found - method_names.begin());
  const std::vector<std::string> names(method_names.begin() + 1, method_names.end());
  std::string listed;
  for (const std::string& known : names) listed += (listed.empty() ? "" : ", ") + known;
  fail("there is no method '{}'{}\nThe methods are {}", name, suggestion(name, names), listed);
}

}  // namespace talweg
