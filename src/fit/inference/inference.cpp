// Sorting out what a finished fit is asked, and whether it can answer.
#include "fit/inference/inference.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "expr/lexer.hpp"
#include "fit/inference/pooled.hpp"
#include "problem/binding/group_names.hpp"

namespace talweg {
namespace {

std::vector<std::string> names_between_groups(const FitOptions& options) {
  std::vector<std::string> names;
  for (const auto& [name, written] : options.derive) {
    const GroupFormula formula(written);
    bool reads_group = !formula.names.empty();
    Lexer lexer(formula.text);
    for (Token token = lexer.next(); token.kind != Token::end; token = lexer.next())
      reads_group = reads_group || std::ranges::count(names, token.spelling) > 0;
    if (reads_group) names.push_back(name);
  }
  return names;
}

// Why no question can be answered; or nothing.
std::string obstacle_in(const FitOptions& options, const FitResult& whole) {
  if (whole.converged()) return {};
  if (std::ranges::none_of(whole.groups, &FitResult::converged)) return "the fit did not converge";
  std::vector<std::string> formulas = options.test;
  for (const Definition& derived : options.derive) formulas.push_back(derived.formula);
  for (const std::string& formula : formulas) {
    for (const std::string& spelt : GroupFormula(formula).names) {
      const std::string group = as_group_name(spelt).value_or(GroupName()).group;
      if (!whole.group_named(group).converged())
        return fmt::format("the fit of {} did not converge", group);
    }
  }
  return {};
}

}  // namespace

std::vector<Definition> derived_within_groups(const FitOptions& options) {
  const std::vector<std::string> between = names_between_groups(options);
  std::vector<Definition> within = options.derive;
  std::erase_if(within,
                [&](const Definition& each) { return std::ranges::count(between, each.name) > 0; });
  return within;
}

bool has_questions(const FitOptions& options) {
  return !options.test.empty() || !names_between_groups(options).empty();
}

void answer_questions(std::vector<FinishedFit> fits, const FitOptions& options, FitResult& whole) {
  const std::vector<std::string> between = names_between_groups(options);
  if (const std::string obstacle = obstacle_in(options, whole); !obstacle.empty()) {
    for (const std::string& name : between)
      whole.derived.push_back({.name = name, .role = Role::derived});
    for (const std::string& hypothesis : options.test) whole.tests.push_back({hypothesis});
    whole.warnings.push_back(
        {"not_tested", between, fmt::format("Nothing is tested or compared, since {}.", obstacle)});
    return;
  }
  const PooledFit fit(std::move(fits), whole);
  if (!between.empty()) derive_between_groups(fit, between, options, whole);
  for (const std::string& hypothesis : options.test)
    test_hypothesis(fit, hypothesis, options, whole);
}

}  // namespace talweg
