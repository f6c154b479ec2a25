// Setting up a batch, and refusing what is wrong for all of its fits.
#include "batch/plan.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "expr/analysis.hpp"
#include "expr/derivative.hpp"
#include "fit/options.hpp"
#include "fit/search/local.hpp"
#include "fit/search/robust.hpp"
#include "fit/single.hpp"
#include "problem/curve/curve_values.hpp"
#include "problem/curve/definition.hpp"
#include "problem/curve/problem.hpp"
#include "solve/squares/linear_model.hpp"

namespace talweg::batch {
namespace {

// Beyond these a single fit, with its rows across the lanes, is as fast.
constexpr std::size_t most_lane_parameters = 48;
constexpr std::size_t most_lane_points = 1 << 16;
// A fit that needs more is better served by the full solver.
constexpr std::size_t most_lane_iterations = 100;

// The name on the left of the model that is no predictor's; or y, or z if that is taken.
std::string response_name(const ModelDefinition& definition, const BatchData& data) {
  const auto is_taken = [&](std::string_view name) {
    return std::ranges::count(data.columns, name, &NamedNumbers::name) > 0;
  };
  const Graph& graph = definition.graph;
  if (definition.sides.left) {
    for (const std::size_t index : leaves_used(graph, {&*definition.sides.left, 1}, Op::symbol)) {
      const Symbol& symbol = graph.symbols()[index];
      if (!is_taken(symbol.name) && !symbol.is_base && symbol.name != "pi") return symbol.name;
    }
  }
  if (!is_taken("y")) return "y";
  const bool is_used = std::ranges::count(graph.symbols(), "z", &Symbol::name) > 0;
  return is_taken("z") || is_used ? "the response" : "z";
}

void name_columns(const BatchData& data, Plan& plan) {
  for (const NamedNumbers& column : data.columns) plan.names.push_back(column.name);
  plan.options.y = plan.names.emplace_back(response_name(*plan.model.definition(), data));
  if (!data.sigma.empty() && !data.weights.empty()) fail("give sigma or weights, not both");
  if (!data.sigma.empty()) plan.options.sigma = plan.names.emplace_back("the given sigma");
  if (!data.weights.empty()) plan.options.weights = plan.names.emplace_back("the given weights");
  for (const Numbers& column : columns_of(data))
    plan.varies.push_back(static_cast<char>(column.size == data.response.size));
}

// An open bound declares a parameter without giving it a value.
void declare_own_values(const BatchData& data, FitOptions& options) {
  for (const NamedNumbers& start : data.starts) {
    std::erase_if(options.start.named, [&](const NamedValue& v) { return v.name == start.name; });
    options.bounds.push_back({start.name});
  }
  for (const NamedNumbers& fixed : data.fix) {
    double value = 1;
    for (const Bound& bound : options.bounds) {
      if (bound.name == fixed.name) value = std::min(std::max(value, bound.lower), bound.upper);
    }
    options.fix.push_back({fixed.name, value});
  }
}

// Whether the range or the condition reads a column that differs between the fits.
bool chooses_per_fit(const Plan& plan, const Data& data) {
  const Axes& axes = plan.prepared->axes;
  if (plan.options.range && axes.x && plan.varies[*axes.x] != 0) return true;
  if (plan.options.where.empty()) return false;
  Graph graph;
  Binder binder(graph, data);
  static_cast<void>(binder.bind(parse_expression(graph, plan.options.where), {.axes = axes}));
  return binder.parameters.empty() && std::ranges::any_of(binder.columns, [&](const auto& name) {
           return plan.varies[name.column] != 0;
         });
}

// Sets up a single fit, so that the options are checked just as they are there. Constraints and
// other methods are checked only as they run, so with those it takes a step.
void rehearse(const Data& data, Plan& plan) {
  FitOptions options = plan.options;
  if (plan.chooses_per_fit) {
    options.range.reset();
    options.where.clear();
  }
  const FitProblem problem = set_up(plan.model, data, options);
  plan.slots = problem.slots;
  plan.task.lower = problem.lower;
  plan.task.upper = problem.upper;
  for (std::size_t row = 0; problem.rows.count < data.rows() && row < problem.rows.count; ++row) {
    if (options.range || !options.where.empty())
      plan.chosen_points.push_back(problem.rows.number_of(row));
  }
  options.start = Values();
  plan.options.start = Values();
  for (const PreparedParameter& parameter : plan.prepared->parameters) {
    if (parameter.role != Role::free) continue;
    const std::size_t slot = parameter.slot;
    double start = plan.slots[slot];
    if (!std::isnan(start)) plan.options.start.named.push_back({parameter.name, start});
    if (std::isnan(start)) start = std::clamp(1.0, problem.lower[slot], problem.upper[slot]);
    options.start.named.push_back({parameter.name, start});
  }
  if (plan.is_default_descent() && options.subject_to.empty() && options.penalty.empty()) return;
  options.max_iterations = 1;
  options.global = false;
  if (is_robust(options.loss)) options.loss_scale = options.loss_scale.value_or(1);
  static_cast<void>(fit(plan.model, data, options));
}

// Where the fits differ, the rehearsal sees numbers that nothing can be wrong with. A response that
// is a formula may not be defined there, so then it is tried on the fits themselves.
void prepare_and_check(const BatchData& batch, Plan& plan) {
  const std::vector<Numbers> columns = columns_of(batch);
  const std::vector<double> ones(batch.points, 1);
  std::vector<std::vector<double>> storage(columns.size());
  Data data;
  for (std::size_t k = 0; k < columns.size(); ++k) {
    const double* values = plan.varies[k] != 0 ? ones.data() : as_doubles(columns[k], storage[k]);
    data.columns.push_back({plan.names[k], {values, batch.points}});
  }
  plan.prepared = prepare(plan.model, data, plan.options);
  plan.chooses_per_fit = chooses_per_fit(plan, data);
  const std::size_t response = batch.columns.size();
  const std::size_t fits = plan.prepared->response_column == response ? 0 : count_fits(batch);
  for (std::size_t fit = 0;; ++fit) {
    try {
      return rehearse(data, plan);
    } catch (const InputError&) {
      if (fit == fits) throw;
    }
    const Numbers curve = points_of(batch.response, batch.points, fit);
    data.columns[response].values = {as_doubles(curve, storage[response]), batch.points};
  }
}

void place_own_values(const BatchData& data, Plan& plan) {
  for (const auto* group : {&data.starts, &data.fix}) {
    for (const NamedNumbers& own : *group) {
      const PreparedParameter& parameter = *plan.prepared->find(own.name);
      if (group == &data.starts && parameter.role != Role::free)
        fail("'{}' is fixed, so it cannot have a start for each fit", own.name);
      if (std::ranges::count(plan.own_slots, parameter.slot) > 0)
        fail("'{}' is given two starts", own.name);
      plan.own_slots.push_back(parameter.slot);
    }
  }
}

std::string obstacle_to_blocks(const BatchData& data, const Plan& plan) {
  const PreparedModel& prepared = *plan.prepared;
  const auto is_bounded = [&](const NamedNumbers& fixed) {
    return std::ranges::count(plan.options.bounds, fixed.name, &Bound::name) > 0;
  };
  if (prepared.callback) return "the model is a function that could not be traced";
  if (!is_row_by_row(prepared.graph, prepared.folded))
    return "the model has an operation across rows, such as convolve";
  if (!prepared.tables.empty()) return "the model uses a measured curve";
  if (prepared.noise.is_robust() && !plan.options.loss_scale)
    return "the robust loss is given no scale";
  if (!plan.options.subject_to.empty() || !plan.options.penalty.empty())
    return "there are constraints or penalties";
  if (!plan.is_default_descent()) return "another method or rule for stopping is asked for";
  if (plan.options.global) return "a global search is asked for";
  if (prepared.free_count == 0) return "no parameter is free";
  if (prepared.free_count > most_lane_parameters)
    return fmt::format("there are more than {} free parameters", most_lane_parameters);
  if (data.points > most_lane_points)
    return fmt::format("the curves have more than {} points", most_lane_points);
  if (std::ranges::any_of(data.fix, is_bounded)) return "a parameter is both fixed and bounded";
  return {};
}

// Under a loss other than squares, the linear parameters are solved for only to adapt an example.
std::vector<Linearity> linearity_of(const Plan& plan) {
  const PreparedModel& prepared = *plan.prepared;
  std::vector<Linearity> kinds(prepared.free_count, Linearity::none);
  if (prepared.callback || (prepared.noise.loss != Loss::squares && !plan.searches)) return kinds;
  Graph graph = prepared.graph;
  const std::vector<char> linear = linear_parameters(graph, prepared.curve, kinds.size());
  const std::vector<NodeId> slopes = derivatives(graph, prepared.curve, kinds.size());
  for (std::size_t slot = 0; slot < kinds.size(); ++slot) {
    if (linear[slot] == 0) continue;
    const bool has_shape =
        std::ranges::any_of(leaves_used(graph, {&slopes[slot], 1}, Op::parameter),
                            [&](std::size_t other) { return other < kinds.size(); });
    kinds[slot] = has_shape ? Linearity::height : Linearity::plain;
  }
  return kinds;
}

void describe_task(Plan& plan) {
  const PreparedModel& prepared = *plan.prepared;
  BlockTask& task = plan.task;
  for (std::size_t slot = 0; slot < prepared.free_count; ++slot) {
    plan.searches = plan.searches || (std::isnan(plan.slots[slot]) && prepared.linear[slot] == 0 &&
                                      std::ranges::count(plan.own_slots, slot) == 0);
  }
  task.program = &prepared.linearization;
  task.linearity = linearity_of(plan);
  task.response = prepared.response_column;
  task.errors = prepared.noise.sigma.value_or(prepared.noise.weights.value_or(task.response));
  const ErrorColumn weights = prepared.noise.weights ? ErrorColumn::weights : ErrorColumn::none;
  task.rules = {
      .tolerance = plan.options.tolerance.value_or(-1),
      .max_iterations = static_cast<double>(std::min(
          plan.options.max_iterations.value_or(most_lane_iterations), most_lane_iterations)),
      .epsilon = std::numeric_limits<double>::epsilon(),
      .most_inflation = squares::most_gram_inflation,
      .most_variance = std::min(prepared.noise.is_absolute() ? 1 : infinity,
                                std::pow(plan.options.loss_scale.value_or(infinity), 2) / 4),
      .errors = prepared.noise.sigma ? ErrorColumn::sigma : weights,
      .counts = prepared.noise.is_counting(),
      .full_covariance = plan.quantities.has_value()};
}

}  // namespace

bool Plan::is_default_descent() const {
  return !uses_minibatches(options) && !uses_textbook_rules(options);
}

std::size_t count_fits(const BatchData& data) {
  if (data.points == 0) fail("the curves have no points");
  if (data.points > std::numeric_limits<std::uint32_t>::max()) fail("the curves are too long");
  const std::size_t total = data.response.size;
  const std::size_t fits = total / data.points;
  if (total % data.points != 0) {
    fail("the data have {}, which is not a whole number of curves of {}", count_of(total, "number"),
         count_of(data.points, "point"));
  }
  const auto check = [&](std::string_view name, const Numbers& numbers) {
    if (numbers.size == data.points || numbers.size == total) return;
    fail("{} has {}; it needs {}, one for each point, or {}, one for each point of each fit", name,
         count_of(numbers.size, "number"), data.points, total);
  };
  for (const NamedNumbers& column : data.columns) check(column.name, column.values);
  if (!data.sigma.empty()) check("sigma", data.sigma);
  if (!data.weights.empty()) check("the array of weights", data.weights);
  if (!data.mask.empty()) check("the mask", data.mask);
  const auto check_own = [&](std::string_view name, const Numbers& numbers) {
    if (numbers.size == fits) return;
    fail("{} has {}, but there are {}", name, count_of(numbers.size, "number"),
         count_of(fits, "fit"));
  };
  if (!data.skip.empty()) check_own("the mask of fits", data.skip);
  for (const NamedNumbers& start : data.starts)
    check_own("the start of " + start.name, start.values);
  for (const NamedNumbers& fixed : data.fix) check_own("the value of " + fixed.name, fixed.values);
  return fits;
}

std::vector<Numbers> columns_of(const BatchData& data) {
  std::vector<Numbers> columns;
  columns.reserve(data.columns.size() + 3);
  for (const NamedNumbers& column : data.columns) columns.push_back(column.values);
  columns.push_back(data.response);
  for (const Numbers& errors : {data.sigma, data.weights}) {
    if (!errors.empty()) columns.push_back(errors);
  }
  return columns;
}

Plan make_plan(const Model& model, const BatchData& data, const FitOptions& options) {
  if (!options.by.empty() || !options.share.empty())
    fail("the fits of a batch are separate; for groups and shared parameters use a single fit");
  if (options.intervals != Intervals::none) fail("a batch gives standard errors, and no intervals");
  check_options(options);
  Plan plan = {.model = model, .options = options};
  name_columns(data, plan);
  declare_own_values(data, plan.options);
  prepare_and_check(data, plan);
  // A start in order cannot be told to be that of a parameter until the model is prepared.
  declare_own_values({.starts = data.starts}, plan.options);
  plan.options.threads = 1;
  place_own_values(data, plan);
  const PreparedModel& prepared = *plan.prepared;
  if (prepared.response_column == plan.names.size()) {
    Graph graph = prepared.graph;
    plan.response = compile(graph, {.columns = {{prepared.response}}});
  }
  if (prepared.ties || !options.derive.empty()) plan.quantities.emplace(prepared, options.derive);
  plan.obstacle = obstacle_to_blocks(data, plan);
  describe_task(plan);
  return plan;
}

Curve::Curve(const Plan& plan, const BatchData& data, std::size_t fit)
    : plan_(plan), batch_(data), fit_(fit), storage_(plan.names.size()) {
  const std::vector<Numbers> columns = columns_of(data);
  for (std::size_t k = 0; k < columns.size(); ++k) {
    const double* values = as_doubles(points_of(columns[k], data.points, fit), storage_[k]);
    data_.columns.push_back({plan.names[k], {values, data.points}});
  }
  if (data.mask.empty()) return;
  const Numbers mask = points_of(data.mask, data.points, fit);
  std::span<const double>& response = data_.columns[data.columns.size()].values;
  std::vector<double> masked(response.begin(), response.end());
  for (std::size_t point = 0; point < data.points; ++point) {
    if (mask[point] != 0) masked[point] = unknown;
  }
  response = storage_[data.columns.size()] = std::move(masked);
}

FitOptions Curve::options() const {
  FitOptions options = plan_.options;
  for (const auto& [name, values] : batch_.starts) {
    if (!std::isnan(values[fit_])) options.start.named.push_back({name, values[fit_]});
  }
  const std::size_t first = options.fix.size() - batch_.fix.size();
  for (std::size_t k = 0; k < batch_.fix.size(); ++k)
    options.fix[first + k].value = batch_.fix[k].values[fit_];
  return options;
}

const double* as_doubles(const Numbers& numbers, std::vector<double>& room) {
  if (numbers.type == NumberType::float64) return static_cast<const double*>(numbers.data);
  numbers.visit([&](const auto* first) { room.assign(first, first + numbers.size); });
  return room.data();
}

}  // namespace talweg::batch
