// Setting up a batch, and refusing what is wrong for all of its fits.
#include "batch/plan.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "batch/gather.hpp"
#include "core/fail.hpp"
#include "core/random.hpp"
#include "core/text.hpp"
#include "cuda/driver.hpp"
#include "cuda/gpu_solver.hpp"
#include "expr/analysis.hpp"
#include "expr/derivative.hpp"
#include "fit/options.hpp"
#include "fit/search/local.hpp"
#include "fit/single.hpp"
#include "problem/curve/definition.hpp"
#include "problem/curve/dynamics.hpp"
#include "solve/squares/linear_model.hpp"

namespace talweg::batch {
namespace {

// Beyond these a single fit, with its rows across the lanes, is as fast.
constexpr std::size_t most_lane_parameters = 48;
constexpr std::size_t most_lane_points = 1 << 16;
// A fit that needs more is better served by the full solver.
constexpr std::size_t most_lane_iterations = 100;

std::vector<Numbers> columns_of(const BatchData& data) {
  std::vector<Numbers> columns;
  columns.reserve(data.columns.size() + 2);
  for (const NamedNumbers& column : data.columns) columns.push_back(column.values);
  columns.push_back(data.response);
  if (!data.sigma.empty()) columns.push_back(data.sigma);
  if (!data.weights.empty()) columns.push_back(data.weights);
  return columns;
}

bool is_default_descent(const FitOptions& options) {
  return !uses_minibatches(options) && !uses_textbook_rules(options);
}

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

// Names the columns, and declares the parameters of which each fit has its own value.
void name_arrays(const BatchData& data, Plan& plan) {
  FitOptions& options = plan.options;
  for (const NamedNumbers& column : data.columns) plan.names.push_back(column.name);
  options.y = plan.names.emplace_back(response_name(*plan.model.definition(), data));
  if (!data.sigma.empty() && !data.weights.empty()) fail("give sigma or weights, not both");
  if (!data.sigma.empty()) options.sigma = plan.names.emplace_back("the given sigma");
  if (options.loss == Loss::events) fail("a batch takes no events; fit them in groups");
  // The weights of a binomial fit are its trials.
  if (!data.weights.empty() && options.loss == Loss::binomial) {
    options.trials = plan.names.emplace_back("the given trials");
  } else if (!data.weights.empty()) {
    options.weights = plan.names.emplace_back("the given weights");
  }
  for (const NamedNumbers& start : data.starts) {
    std::erase_if(options.start.named, [&](const NamedValue& v) { return v.name == start.name; });
    options.bounds.push_back({start.name});  // An open bound gives it no value.
  }
  for (const NamedNumbers& fixed : data.fix) {
    double value = 1;
    for (const Bound& bound : options.bounds) {
      if (bound.name == fixed.name) value = std::min(std::max(value, bound.lower), bound.upper);
    }
    options.fix.push_back({fixed.name, value});
  }
}

// The columns that the range and the condition read.
std::vector<std::size_t> columns_that_choose(const Plan& plan, const Data& data) {
  const Axes& axes = plan.prepared->axes;
  std::vector<std::size_t> columns;
  if (plan.options.range && axes.x) columns.push_back(*axes.x);
  if (plan.options.where.empty()) return columns;
  Graph graph;
  Binder binder(graph, data);
  static_cast<void>(binder.bind(parse_expression(graph, plan.options.where), {.axes = axes}));
  if (!binder.parameters.empty()) return {};  // The trial fit will refuse it.
  for (const BoundName& name : binder.columns) columns.push_back(name.column);
  return columns;
}

// Sets up a single fit, so that the options are checked just as they are there. Constraints and
// other methods are checked only as they run, so with those it takes a step.
void set_up_trial_fit(const Data& data, Plan& plan) {
  FitOptions options = plan.options;
  if (plan.chooses_per_fit) {
    options.range.reset();
    options.where.clear();
  }
  const FitProblem problem = set_up(plan.model, data, options);
  plan.slots = problem.slots;
  plan.task.lower = problem.lower;
  plan.task.upper = problem.upper;
  if ((options.range || !options.where.empty()) && problem.rows.count < data.rows()) {
    plan.chosen_points.resize(problem.rows.count);
    for (std::size_t row = 0; row < problem.rows.count; ++row)
      plan.chosen_points[row] = problem.rows.number_of(row);
  }
  if (is_default_descent(options) && !is_constrained(options)) return;
  std::vector<double> start = plan.slots;
  for (std::size_t i = 0; i < plan.task.size(); ++i) {
    if (std::isnan(start[i])) start[i] = std::clamp(1.0, problem.lower[i], problem.upper[i]);
  }
  options.start = plan.options_at(start).start;
  options.max_iterations = 1;
  options.global = false;
  if (is_robust(options.loss)) options.loss_scale = options.loss_scale.value_or(1);
  static_cast<void>(fit_single(plan.model, data, options));
}

// Where the fits differ, the trial fit sees ones, which nothing can be wrong with. A response that
// is a formula may not be defined there, so then it is tried on the curves themselves.
void prepare_and_check(const BatchData& data, Plan& plan) {
  const std::vector<double> ones(data.points, 1);
  Part trial = {.points = data.points, .columns = columns_of(data)};
  for (Numbers& column : trial.columns) {
    if (column.size == data.response.size) column = ones;
  }
  const Curve plain(plan, trial, 0);
  plan.prepared = prepare(plan.model, plain.data(), plan.options);
  plan.chooses_per_fit =
      std::ranges::any_of(columns_that_choose(plan, plain.data()),
                          [&](std::size_t k) { return trial.columns[k].data == ones.data(); });
  const std::size_t fits = plan.prepared->response_column == plan.curves ? 0 : count_fits(data);
  for (std::size_t fit = 0;; ++fit) {
    try {
      return set_up_trial_fit(Curve(plan, trial, 0).data(), plan);
    } catch (const InputError&) {
      if (fit == fits) throw;
    }
    trial.columns[plan.curves] = points_of(data.response, data.points, fit);
  }
}

// Other methods follow their own starts, and a single robust fit with no scale searches whatever
// its start.
bool needs_examples(const Plan& plan, const Part& part) {
  const FitOptions& options = plan.options;
  if (!is_default_descent(options) || options.global ||
      (plan.lacks_scale && !plan.obstacle.empty()))
    return false;
  for (std::size_t i = 0; i < plan.task.size(); ++i) {
    if (std::isnan(plan.slots[i]) && !part.own[i] && plan.prepared->linear[i] == 0) return true;
  }
  return false;
}

// What equations take from the rows, such as a dose or the first time, has one slot for all fits.
bool has_own_constants(const BatchData& data, const PreparedModel& prepared) {
  const Dynamics& dynamics = *prepared.dynamics;
  const auto is_own = [&](const BoundName& name) {
    return columns_of(data)[name.column].size == data.response.size;
  };
  return std::ranges::any_of(dynamics.constants, is_own) ||
         (dynamics.starts_at_first_row && is_own(prepared.predictors[0]));
}

std::string obstacle_to_blocks(const BatchData& data, const Plan& plan) {
  const PreparedModel& prepared = *plan.prepared;
  const auto is_bounded = [&](const NamedNumbers& fixed) {
    return std::ranges::count(plan.options.bounds, fixed.name, &Bound::name) > 0;
  };
  if (prepared.callback) return "the model is a function that could not be traced";
  if (prepared.dynamics && has_own_constants(data, prepared))
    return "the equations read a column that differs from fit to fit";
  if (!prepared.dynamics && !is_row_by_row(prepared.graph, prepared.folded))
    return "the model has an operation across rows, such as convolve";
  if (!prepared.tables.empty()) return "the model uses a measured curve";
  if (!prepared.noise.is_per_row()) return "there are errors in x, or a covariance";
  if (!prepared.noise_formulas.empty()) return "the noise is given by a formula";
  if (is_constrained(plan.options)) return "there are constraints or penalties";
  if (!is_default_descent(plan.options)) return "another method or rule for stopping is asked for";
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
void mark_linear(const Plan& plan, SmallFitRules& rules) {
  const PreparedModel& prepared = *plan.prepared;
  if (prepared.noise.loss != Loss::squares && !plan.follows_examples) return;
  Graph graph = prepared.graph;
  const std::size_t size = prepared.free_count;
  const std::vector<NodeId> slopes = derivatives(graph, prepared.curve, size);
  for (std::size_t slot = 0; slot < std::min<std::size_t>(size, 64); ++slot) {
    if (prepared.amplitudes()[slot] == 0) continue;
    rules.linear |= 1ULL << slot;
    if (std::ranges::any_of(leaves_used(graph, {&slopes[slot], 1}, Op::parameter),
                            [&](std::size_t other) { return other < size; }))
      rules.heights |= 1ULL << slot;
  }
}

// It is tried at one arbitrary point, where the graph folds the curve to a constant.
unsigned long long even_slots_of(const PreparedModel& prepared) {
  Graph graph = prepared.graph;
  const auto curve_with = [&](NodeId scaled, double factor) {
    return substitute(graph, {&prepared.curve, 1}, [&](NodeId id, const Node&) {
      return graph.constant(Random(id).uniform(0.5, 1.5) * (id == scaled ? factor : 1));
    })[0];
  };
  const NodeId curve = curve_with(Graph::zero, 1);
  unsigned long long even = 0;
  for (std::size_t slot = 0; slot < prepared.free_count; ++slot) {
    const NodeId parameter = graph.parameter(slot);
    if (curve_with(parameter, -1) == curve && curve_with(parameter, 2) != curve)
      even |= 1ULL << slot;
  }
  return even;
}

void describe_task(Plan& plan) {
  const PreparedModel& prepared = *plan.prepared;
  const NoiseModel& noise = prepared.noise;
  BlockTask& task = plan.task;
  task.program = &prepared.linearization;
  task.curve = &prepared.curve_values;
  task.response = prepared.response_column;
  task.errors = noise.column().value_or(task.response);
  // Outliers swell the cost, but the other rows lie within about half of a robust loss's scale.
  const double most_deviation = plan.options.loss_scale.value_or(infinity) / 2;
  task.rules = {
      .tolerance = plan.options.tolerance.value_or(-1),
      .max_iterations = static_cast<double>(std::min(
          plan.options.max_iterations.value_or(most_lane_iterations), most_lane_iterations)),
      .epsilon = std::numeric_limits<double>::epsilon(),
      .most_inflation = squares::most_gram_inflation,
      .most_variance =
          std::min(noise.is_absolute() ? 1 : infinity, most_deviation * most_deviation),
      .errors = noise.sigma     ? ErrorColumn::sigma
                : noise.weights ? ErrorColumn::weights
                                : ErrorColumn::none,
      .loss = noise.loss,
      .tuning = plan.lacks_scale ? efficient_tuning(noise.loss) : 0,
      .scale_slot = static_cast<int>(prepared.scale_slot()),
      .full_covariance = plan.quantities.has_value(),
      .even = plan.obstacle.empty() ? even_slots_of(prepared) : 0};
  mark_linear(plan, task.rules);
}

}  // namespace

Plan::Plan(Model fitted, const BatchData& first, FitOptions given, Device device)
    : model(std::move(fitted)), options(std::move(given)), curves(first.columns.size()) {
  if (!options.by.empty() || !options.share.empty())
    fail("the fits of a batch are separate; for groups and shared parameters use a single fit");
  if (options.intervals != Intervals::none) fail("a batch gives standard errors, and no intervals");
  if (!options.test.empty() || !options.versus.empty())
    fail("a batch tests no hypotheses and compares no models; fit its curves as groups");
  if (options.max_evaluations || options.max_seconds)
    fail("a batch takes no budget; limit each fit's iterations");
  check_options(options);
  name_arrays(first, *this);
  const std::optional<int> holder =
      device == Device::cuda ? cuda::card_holding(first.response.data) : std::nullopt;
  if (device == Device::cuda) card = holder.value_or(0);
  prepare_and_check(first, *this);
  options.threads = 1;
  if (prepared->response_column == names.size()) {
    Graph graph = prepared->graph;
    response = compile(graph, {.columns = {{prepared->response}}});
  }
  if (prepared->ties || !options.derive.empty()) quantities.emplace(*prepared, options.derive);
  can_stay_on_card = holder && !quantities && prepared->exchanges.empty();
  const Part part = part_of(first);
  lacks_scale = prepared->noise.is_robust() && !options.loss_scale;
  obstacle = obstacle_to_blocks(first, *this);
  follows_examples = needs_examples(*this, part);
  for (std::size_t i = 0; i < task.size(); ++i) {
    if (prepared->amplitudes()[i] != 0) continue;
    has_start = has_start || part.own[i] || !std::isnan(slots[i]);
    retries = !follows_start_only(options) && !options.global;
  }
  describe_task(*this);
}

Part Plan::part_of(const BatchData& data) const {
  Part part = {data.points, columns_of(data), data.mask, decltype(Part::own)(slots.size())};
  for (const auto& [name, values] : data.starts) {
    const Parameter& parameter = *prepared->find(name);
    if (parameter.role != Role::free)
      fail("'{}' is fixed, so it cannot have a start for each fit", name);
    const bool may_stay = can_stay_on_card && values.type <= NumberType::float32;
    const Numbers starts = may_stay ? values : on_host(values, part.fetched.emplace_back());
    if (std::exchange(part.own[parameter.slot], starts)) fail("'{}' is given two starts", name);
  }
  for (const auto& [name, values] : data.fix) part.own[prepared->find(name)->slot] = values;
  return part;
}

void Plan::write_starts(const Part& part, std::size_t fit, std::span<double> values) const {
  std::vector<double> room;
  for (std::size_t slot = 0; slot < slots.size(); ++slot) {
    const std::optional<Numbers>& own = part.own[slot];
    values[slot] = !own               ? slots[slot]
                   : can_stay_on_card ? on_host(own->part(fit, 1), room)[0]
                                      : (*own)[fit];
  }
}

FitOptions Plan::options_at(std::span<const double> values) const {
  FitOptions single = options;
  single.start = Values();
  if (const double scale = values[prepared->scale_slot()]; lacks_scale && scale > 0)
    single.loss_scale = scale;
  for (NamedValue& fixed : single.fix) fixed.value = values[prepared->find(fixed.name)->slot];
  for (const Parameter& parameter : prepared->parameters) {
    if (parameter.role == Role::free && !std::isnan(values[parameter.slot]))
      single.start.named.push_back({parameter.name, values[parameter.slot]});
  }
  return single;
}

Numbers Plan::on_host(const Numbers& numbers, std::vector<double>& room) const {
  return card ? cuda::on_host(numbers, room) : numbers;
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

}  // namespace talweg::batch
