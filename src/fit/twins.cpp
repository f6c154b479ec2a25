// The twins of a fit of any number of blocks.
#include "fit/twins.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <optional>
#include <utility>

#include "fit/search/counts.hpp"
#include "fit/search/local.hpp"
#include "start/twins.hpp"

namespace talweg {
namespace {

// For each block, its allowed twin by one of the model's exchanges. One that changes a shared value
// must do so alike in every block, and the first block then speaks for all.
std::vector<std::optional<start::Twin>> allowed_twins(const JointProblem& joint,
                                                      const Restrictions* restrictions,
                                                      std::span<const double> point,
                                                      std::size_t exchange) {
  constexpr double same_value = 1e-6;
  std::vector<std::optional<start::Twin>> twins(joint.blocks.size());
  bool moves_shared = false;
  bool are_alike = true;
  for (std::size_t k = 0; k < twins.size(); ++k) {
    const FitProblem& block = joint.blocks[k];
    const auto allows = [&](std::span<const double> values) {
      return restrictions == nullptr || restrictions->leave_alone(block.slots_at(values));
    };
    const std::vector<double> own = joint.layout.part_of(point, k);
    std::optional<start::Twin>& twin = twins[k];
    if (exchange < block.prepared->exchanges.size())
      twin = start::twin_by(block.prepared->exchanges[exchange], block, own);
    if (twin && !allows(twin->point)) twin.reset();
    const std::optional<start::Twin>& first = twins[0];
    are_alike &= twin.has_value();
    if (!twin) continue;
    twin->is_preferred |= !allows(own);
    for (std::size_t i = 0; i < joint.shared.size(); ++i) {
      if (joint.shared[i] == 0) continue;
      moves_shared |= twin->point[i] != own[i];
      are_alike &= first && std::abs(twin->point[i] - first->point[i]) <=
                                same_value * std::abs(first->point[i]);
    }
    if (moves_shared && first) twin->is_preferred = first->is_preferred;
  }
  if (moves_shared && !are_alike) std::ranges::fill(twins, std::nullopt);
  return twins;
}

}  // namespace

void choose_branch(const JointProblem& joint, const Restrictions* restrictions,
                   const FitOptions& options, squares::Solution& solution) {
  const std::size_t exchanges = joint.blocks[0].prepared->exchanges.size();
  if (exchanges == 0 || solution.status != Status::converged || follows_start_only(options) ||
      uses_textbook_rules(options))
    return;
  std::vector<double> point = solution.point;
  // Three rates can take several passes to sort.
  for (std::size_t step = 0; step < exchanges * exchanges; ++step) {
    if (step == exchanges && point == solution.point) break;
    const auto twins = allowed_twins(joint, restrictions, point, step % exchanges);
    for (std::size_t k = 0; k < twins.size(); ++k) {
      if (const auto& twin = twins[k]; twin && twin->is_preferred)
        joint.layout.set_part(twin->point, k, point);
    }
  }
  if (point == solution.point) return;
  squares::Solution moved = solve_within_domain(joint, point, options);
  count_effort(solution, moved);
  if (moved.status == Status::converged) solution = std::move(moved);
}

void warn_of_twins(const JointProblem& joint, const Restrictions* restrictions,
                   const squares::Solution& solution, std::span<FitResult> parts) {
  const std::size_t exchanges = joint.blocks[0].prepared->exchanges.size();
  if (exchanges == 0 || solution.status != Status::converged) return;
  std::vector<std::vector<std::vector<double>>> others(parts.size());
  for (std::size_t exchange = 0; exchange < exchanges; ++exchange) {
    auto twins = allowed_twins(joint, restrictions, solution.point, exchange);
    for (std::size_t k = 0; k < twins.size(); ++k) {
      if (auto& twin = twins[k]) others[k].push_back(std::move(twin->point));
    }
  }
  for (std::size_t k = 0; k < parts.size(); ++k) {
    if (others[k].empty() || parts[k].warns("undetermined")) continue;
    parts[k].warnings.push_back(
        equivalent_warning(joint.blocks[k], joint.layout.part_of(solution.point, k), others[k]));
  }
}

void warn_of_twins_in_groups(FitResult& whole) {
  std::erase_if(whole.warnings, [](const Warning& known) { return known.code == "equivalent"; });
  for (const FitResult& group : whole.groups) {
    const auto own = std::ranges::find(group.warnings, "equivalent", &Warning::code);
    if (own == group.warnings.end()) continue;
    whole.warnings.push_back(*own);
    whole.warnings.back().message =
        fmt::format("The groups have equally good twins, and take the same branch. For {}: {}",
                    group.group, own->message);
    return;
  }
}

Warning equivalent_warning(const FitProblem& problem, std::span<const double> point,
                           std::span<const std::vector<double>> twins) {
  Warning warning = {"equivalent", {}, "The same curve comes from"};
  const char* separator = " ";
  for (const std::vector<double>& twin : twins) {
    const std::vector<double> values = expand(*problem.prepared, problem.slots_at(twin)).values;
    for (std::size_t k = 0; k < values.size(); ++k) {
      const Parameter& parameter = problem.prepared->parameters[k];
      if (parameter.role != Role::free || twin[parameter.slot] == point[parameter.slot]) continue;
      const bool in_range = parameter.is_free_slot() || std::isnormal(values[k]);
      fmt::format_to(std::back_inserter(warning.message), "{}{} = {:.6g}",
                     std::exchange(separator, ", "), parameter.name,
                     in_range ? values[k] : unknown);
      if (std::ranges::count(warning.parameters, parameter.name) == 0)
        warning.parameters.push_back(parameter.name);
    }
    separator = "; or from ";
  }
  warning.message += ". The data cannot choose: a start, a bound or a constraint does.";
  return warning;
}

}  // namespace talweg
