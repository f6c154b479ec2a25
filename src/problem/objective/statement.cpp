// Resolving the names of a problem into variables, with their bounds and starts.
#include "problem/objective/statement.hpp"

#include <charconv>

#include "core/fail.hpp"
#include "core/random.hpp"
#include "core/text.hpp"
#include "eval/evaluator.hpp"

namespace talweg {
namespace {

void require_ordered(Interval side, const std::string& name) {
  if (side.lower <= side.upper && side.lower < infinity && side.upper > -infinity) return;
  fail("the bounds of '{}' hold no value: {} to {}", name, side.lower, side.upper);
}

// The values to try for a variable that has no start, from the most usual on.
double stand_in(int attempt, Interval side, Random& random) {
  constexpr std::array usual = {0.0, 1.0, 0.5, 2.0, -1.0, 10.0};
  const double value = attempt < std::ssize(usual)
                           ? usual[attempt]
                           : std::exp(3 * random.normal()) * (random.uniform() < 0.7 ? 1 : -1);
  if (attempt == 0) return std::clamp(value, side.lower, side.upper);
  if (value > side.lower && value < side.upper) return value;
  if (std::isfinite(side.upper - side.lower)) {
    return std::lerp(side.lower, side.upper, attempt == 1 ? 0.5 : random.uniform());
  }
  return std::isfinite(side.lower) ? side.lower + std::abs(value) : side.upper - std::abs(value);
}

}  // namespace

void Statement::declare_variables(const MinimizeOptions& options) {
  if (!options.data.columns.empty())
    fail("data is for formulas; a lambda takes its own with p.column(values)");
  declared_ = true;
  names = options.names;
  tape.variables = !names.empty()                   ? names.size()
                   : !options.start.ordered.empty() ? options.start.ordered.size()
                   : !options.box.empty()
                       ? options.box.size()
                       : std::max(options.start.named.size(), options.bounds.size());
  if (size() == 0) fail("code needs a start, which says how many variables it has");
}

std::string Statement::name(std::size_t variable) const {
  if (!names.empty()) return names[variable];
  std::array<char, 24> text = {'p'};
  return {text.data(), std::to_chars(text.data() + 1, text.data() + text.size(), variable).ptr};
}

std::optional<std::size_t> Statement::find(std::string_view wanted) const {
  std::size_t index = std::ranges::find(names, wanted) - names.begin();
  if (names.empty() && wanted.size() > 1) {
    index = size();
    std::from_chars(wanted.data() + 1, wanted.data() + wanted.size(), index);
  }
  return index < size() && name(index) == wanted ? std::optional(index) : std::nullopt;
}

std::size_t Statement::require(const std::string& wanted, std::string_view what) const {
  if (const auto index = find(wanted)) return *index;
  if (std::ranges::count(dependent, wanted, &Computed::name) > 0) {
    fail("'{}' is fixed or tied, so it cannot also have {}", wanted, what);
  }
  if (names.empty() && size() > 0) {
    fail("'{}' has {}, but the variables are p0 to p{}", wanted, what, size() - 1);
  }
  fail("'{}' has {}, but is not in the formula{}", wanted, what, suggestion(wanted, names));
}

void Statement::bind(std::span<NodeId> roots, const MinimizeOptions& options) {
  bind_names(roots, options);
  if (size() == 0) fail("the formula has no variable that is free to change");
  for (const auto* list : {&dependent, &derived}) {
    for (const Computed& entry : *list) {
      if (tape.graph[entry.node].per_row())
        fail("'{}' would have a value for each row", entry.name);
    }
  }
  read_bounds(options);
  read_start(options);
}

void Statement::read_bounds(const MinimizeOptions& options) {
  if (options.box.empty() && options.bounds.empty() && options.fix.empty()) return;
  if (options.box.size() > 1 && options.box.size() != size()) {
    fail("there are bounds for {}, but {}", count_of(options.box.size(), "variable"),
         count_of(size(), "variable"));
  }
  std::vector<Interval> sides = options.box;
  sides.resize(size(), options.box.empty() ? Interval{} : options.box[0]);
  for (const Bound& bound : options.bounds) {
    sides[require(bound.name, "bounds")] = {bound.lower, bound.upper};
  }
  for (const NamedValue& fixed : options.fix) {
    if (!std::isfinite(fixed.value)) fail("'{}' is fixed at {}", fixed.name, fixed.value);
    if (std::ranges::count(dependent, fixed.name, &Computed::name) > 0) continue;
    sides[require(fixed.name, "a fixed value")] = {fixed.value, fixed.value};
  }
  for (std::size_t i = 0; i < size(); ++i) {
    if (!(sides[i].lower < sides[i].upper)) require_ordered(sides[i], name(i));
  }
  box = descent::Box(std::move(sides));
}

void Statement::read_start(const MinimizeOptions& options) {
  start = options.start.ordered;
  if (!start.empty() && start.size() != size()) {
    fail("the start has {}, but there are {}{}", count_of(start.size(), "value"),
         count_of(size(), "variable"), names.empty() ? "" : ": " + list_in_words(names));
  }
  const auto require_finite = [&](std::size_t i) {
    if (!std::isfinite(start[i])) fail("the start of '{}' is {}", name(i), start[i]);
  };
  for (std::size_t i = 0; i < start.size(); ++i) require_finite(i);
  start.resize(size(), unknown);
  for (const NamedValue& value : options.start.named) {
    // A fixed value overrides a start, so that --fix can be added to a command as it stands.
    if (std::ranges::count(dependent, value.name, &Computed::name) > 0) continue;
    const std::size_t index = require(value.name, "a start");
    start[index] = value.value;
    require_finite(index);
  }
  std::vector<std::string> moved;
  for (std::size_t i = 0; i < size() && !box.open(); ++i) {
    const bool outside = std::abs(descent::excess(start[i], box[i])) > 0;
    if (outside && !box.fixes(i)) moved.push_back(name(i));
  }
  box.clamp(start);
  if (moved.empty()) return;
  warnings.push_back(
      {"start_moved", moved,
       fmt::format("The start of {} lay outside its bounds, and was moved onto them.",
                   list_in_words(moved))});
}

void Statement::complete_start(const std::function<bool(linalg::In)>& finite) {
  std::vector<std::size_t> open;
  for (std::size_t i = 0; i < size(); ++i) {
    if (std::isnan(start[i])) open.push_back(i);
  }
  if (open.empty()) return;
  Random random(0);
  const auto fill = [&](int attempt) {
    for (const std::size_t i : open) start[i] = stand_in(attempt, box[i], random);
    return finite(start);
  };
  constexpr int attempts = 40;
  int attempt = 0;
  while (attempt < attempts && !fill(attempt)) ++attempt;
  if (attempt == attempts) fill(0);
  if (attempt == 0 || attempt == attempts || open.size() > 200) return;
  // Only the variables that need it stay away from 0.
  for (const std::size_t i : open) {
    const double other = std::exchange(start[i], stand_in(0, box[i], random));
    if (!finite(start)) start[i] = other;
  }
}

std::vector<Estimate> Statement::parameters(linalg::In x) {
  std::vector<Estimate> found;
  found.reserve(size() + dependent.size());
  for (std::size_t i = 0; i < size(); ++i) {
    found.push_back(
        {.name = name(i), .value = x[i], .role = box.fixes(i) ? Role::fixed : Role::free});
  }
  for (const Computed& entry : dependent) {
    const double value =
        evaluate_values(tape.graph, {&entry.node, 1}, x, tape.columns, tape.rows)[0];
    found.insert(found.begin() + static_cast<std::ptrdiff_t>(entry.position),
                 {.name = entry.name, .value = value, .role = entry.role});
  }
  return found;
}

}  // namespace talweg
