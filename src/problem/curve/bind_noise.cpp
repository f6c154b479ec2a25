// Binding the options that describe the noise to columns and formulas.
#include "problem/curve/bind_noise.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "expr/analysis.hpp"
#include "io/units.hpp"
#include "problem/binding/axes.hpp"
#include "problem/curve/responses.hpp"

namespace talweg {
namespace {

bool is_turned_off(const ColumnChoice& choice) { return equal_ignoring_case(choice.name, "none"); }
bool is_chosen(const ColumnChoice& choice) { return choice.given() && !is_turned_off(choice); }

// The data's column that an option gives, or else `computed`, which a new formula is to fill.
ColumnIndex bind_choice(const Data& data, const FitOptions& options,
                        ColumnChoice FitOptions::* field, std::size_t computed,
                        PreparedModel& prepared) {
  const ColumnChoice& choice = options.*field;
  if (!is_chosen(choice)) return {};
  const NoiseOption& option = *std::ranges::find(noise_options, field, &NoiseOption::choice);
  if (const ColumnIndex column =
          column_unless_formula(data, choice.values ? option.given : choice.name)) {
    require_numbers(data, *column);
    return column;
  }
  if (is_whole_number(choice.name)) {
    fail("{0}there is no column '{1}' to use as {2}: {3}. The constant is {1}.0", place_of(data),
         choice.name, option.name, describe_columns(data, ""));
  }
  const NoiseFormula& formula =
      add_noise_formula(data, choice.name, option.name, computed, prepared);
  const bool of_response = field == &FitOptions::sigma || field == &FitOptions::weights;
  if (formula.reads_fit && !of_response)
    fail("{} cannot depend on the fitted value, as {} does", option.name, formula.text);
  prepared.noise.follows_fit = prepared.noise.follows_fit || formula.reads_fit;
  return computed;
}

void refuse_mixed_noise(const FitOptions& options) {
  const bool sigma = is_chosen(options.sigma);
  const bool weights = is_chosen(options.weights);
  const bool covariance = !options.covariance.empty();
  const Loss loss = options.loss;
  if (sigma && weights) fail("give sigma or weights, not both");
  if (covariance && (sigma || weights || is_chosen(options.sigma_x)))
    fail("a covariance describes all of the noise; give no sigma, weights or sigma_x beside it");
  if (covariance && loss != Loss::squares)
    fail("a covariance is for the loss 'squares', not '{}'", to_string(loss));
  if (options.trials.given() && loss != Loss::binomial)
    fail("trials are for the loss 'binomial', not '{}'", to_string(loss));
  if (sigma && loss == Loss::poisson)
    fail("a Poisson fit takes its errors from the counts, and no sigma");
  if ((sigma || weights) && loss == Loss::binomial)
    fail("a binomial fit takes its errors from the trials, and no sigma or weights");
  if ((sigma || weights) && loss == Loss::events)
    fail("a fit to events takes its errors from their number, and no sigma or weights");
}

void take_default_sigma(const Data& data, PreparedModel& prepared) {
  const ColumnIndex sigma = default_sigma(data);
  if (!sigma || sigma == prepared.axes.y || sigma == prepared.axes.x) return;
  if (prepared.response_column == data.columns.size()) {
    fail(
        "{}{} looks like the errors of {}, but the response is a formula; choose sigma yourself, "
        "or set it to none",
        place_of(data), column_label(data, *sigma), column_label(data, *prepared.axes.y));
  }
  require_numbers(data, *sigma);
  require_unit_of_response(data, *sigma, prepared.response_column);
  prepared.noise.sigma = sigma;
}

void bind_trials(const Data& data, const FitOptions& options, PreparedModel& prepared) {
  const ColumnIndex trials = prepared.noise.weights =
      bind_choice(data, options, &FitOptions::trials, prepared.weights_column(), prepared);
  if (!trials) return;
  if (trials == prepared.axes.y || trials == prepared.axes.x) {
    fail("{}{} cannot be both the trials and {}{}", place_of(data), column_label(data, *trials),
         trials == prepared.axes.y ? "the response" : "x",
         is_whole_number(options.trials.name)
             ? fmt::format("; the constant is {}.0", options.trials.name)
             : "");
  }
  Graph& graph = prepared.graph;
  const NoiseFormula* formula = prepared.formula_for(trials);
  prepared.response = graph.make(Op::divide, prepared.response,
                                 formula != nullptr ? formula->node : graph.column(*trials));
  prepared.response_column = data.columns.size();
}

// Why a fit cannot take errors in x; or nothing, if it can.
std::string obstacle_to_sigma_x(const PreparedModel& prepared) {
  const NoiseModel& noise = prepared.noise;
  if (noise.is_counting()) return fmt::format("the loss is '{}'", to_string(noise.loss));
  if (noise.correlated) return "the rows have a covariance";
  if (noise.is_robust() && !noise.sigma) return "a robust loss needs a sigma for y beside them";
  if (!response_labels(prepared).empty()) return "the model has several responses";
  if (prepared.dynamics) return "the model has differential equations";
  if (prepared.reads_across_rows) return "the model has an operation across rows";
  if (prepared.callback && !prepared.predictors.at(0).name.starts_with('x'))
    return "the function has values only at the data's own rows";
  if (std::ranges::count(prepared.predictors, prepared.axes.x, &BoundName::column) == 0)
    return "the model does not read x; choose the predictor that they belong to with --x";
  return {};
}

void bind_sigma_x(const Data& data, const FitOptions& options, PreparedModel& prepared) {
  if (is_turned_off(options.sigma_x)) return;
  const bool chosen = options.sigma_x.given();
  const ColumnIndex column =
      chosen ? bind_choice(data, options, &FitOptions::sigma_x, prepared.sigma_x_column(), prepared)
             : default_sigma_x(data);
  if (!column) return;
  const bool in_model = column == prepared.axes.y ||
                        std::ranges::count(prepared.predictors, column, &BoundName::column) > 0;
  if (chosen && in_model) {
    fail("{}sigma_x is the column {}, which the model uses{}", place_of(data),
         column_label(data, *column),
         is_whole_number(options.sigma_x.name)
             ? fmt::format("; the constant is {}.0", options.sigma_x.name)
             : "");
  }
  // Beside counts, such a column is the half width of the bins.
  if (!chosen && (in_model || column == prepared.noise.column() || prepared.predictors.empty() ||
                  prepared.noise.is_counting() || !data.columns[*column].levels.empty()))
    return;
  std::string obstacle = obstacle_to_sigma_x(prepared);
  if (obstacle.empty() && prepared.predictors.size() > 1 && options.x.empty() &&
      !equal_ignoring_case(data.columns[*prepared.axes.x].name, "x"))
    obstacle = "the model has several predictors; choose the one that they belong to with --x";
  if (obstacle.empty()) {
    prepared.noise.sigma_x = column;
  } else if (chosen) {
    fail("errors in x cannot be used: {}", obstacle);
  } else {
    prepared.noise_caution = fmt::format(
        "{} looks like errors in x, but is not used: {}. Set sigma_x to none if that is meant.",
        column_label(data, *column), obstacle);
  }
}

void require_density(const Data& data, const PreparedModel& prepared) {
  for (const auto& [name, column] : prepared.predictors) {
    if (column == prepared.axes.x) continue;
    fail("{}a density of events has one variable, {}, but the model also reads {}", place_of(data),
         column_label(data, *prepared.axes.x), name);
  }
  if (prepared.reads_across_rows || prepared.dynamics)
    fail("a density of events cannot have an operation across rows, or differential equations");
  if (prepared.callback && !prepared.predictors.at(0).name.starts_with('x'))
    fail("a density of events must be a function of x, which has a value at any x");
  require_numbers(data, *prepared.axes.x);
}

}  // namespace

// With its point, a whole number is no column's.
ColumnChoice::ColumnChoice(double constant) : name(fmt::format("{}", constant)) {
  if (!std::isfinite(constant)) fail("a constant for the noise must be finite, not {}", constant);
  if (is_whole_number(name)) name += ".0";
}

bool has_given_noise(const FitOptions& options) {
  return std::ranges::any_of(noise_options, [&](const NoiseOption& option) {
    return (options.*option.choice).values.has_value();
  });
}

Data with_given_noise(Data data, const FitOptions& options) {
  for (const NoiseOption& option : noise_options) {
    if (const auto& numbers = (options.*option.choice).values)
      data.columns.push_back({option.given, *numbers});
  }
  return data;
}

void bind_events(const Sides& sides, const Data& data, const FitOptions& options,
                 PreparedModel& prepared) {
  if (sides.left || !options.y.empty())
    fail("events have no response: each row is one, and the model is their density");
  const Axes axes = axes_beside_groups(data, {chosen_column(data, options.x, "x"), {}}, options);
  prepared.axes.x = axes.x ? axes.x : axes.y;
  if (!prepared.axes.x) fail("{}there is no column of numbers to fit", place_of(data));
  prepared.response_column = data.columns.size();
}

void bind_noise_of_response(const Data& data, const FitOptions& options, PreparedModel& prepared) {
  refuse_mixed_noise(options);
  NoiseModel& noise = prepared.noise;
  const std::size_t computed = prepared.weights_column();
  if (noise.loss == Loss::binomial) return bind_trials(data, options, prepared);
  noise.sigma = bind_choice(data, options, &FitOptions::sigma, computed, prepared);
  noise.weights = bind_choice(data, options, &FitOptions::weights, computed, prepared);
  if (noise.follows_fit && noise.is_counting())
    fail("the weights of counts cannot depend on the fitted value");
  noise.correlated = !options.covariance.empty();
  if (noise.correlated) noise.sigma = computed;
  if (noise.loss == Loss::events) noise.weights = computed;
  if (!options.sigma.given() && !noise.column() && !noise.is_counting())
    take_default_sigma(data, prepared);
}

void bind_noise_of_curve(const Data& data, const FitOptions& options, PreparedModel& prepared) {
  const NoiseModel& noise = prepared.noise;
  bind_sigma_x(data, options, prepared);
  std::vector<std::size_t>& needed = prepared.needed_columns;
  const auto need = [&](ColumnIndex column) {
    if (column && *column < data.columns.size() && std::ranges::count(needed, *column) == 0)
      needed.push_back(*column);
  };
  for (const ColumnIndex column : {noise.sigma, noise.weights, noise.sigma_x}) need(column);
  for (const NoiseFormula& formula : prepared.noise_formulas)
    std::ranges::for_each(columns_read_by(formula, prepared), need);
  if (noise.loss == Loss::events) require_density(data, prepared);
  if (noise.loss == Loss::events || noise.sigma_x) need(prepared.axes.x);
}

const NoiseFormula& add_noise_formula(const Data& data, const std::string& text,
                                      std::string_view purpose, std::size_t column,
                                      PreparedModel& prepared) {
  Graph& graph = prepared.graph;
  Binder binder(graph, data);
  NodeId node = Graph::zero;
  try {
    node = parse_expression(graph, text);
  } catch (const InputError& error) {
    fail("{}there is no column '{}' to use as {}: {}. As a formula: {}", place_of(data), text,
         purpose, describe_columns(data, text), error.what());
  }
  const NodeId fit = graph.symbol({"fit"});
  node = substitute(graph, {&node, 1}, [&](NodeId id, const Node&) {
    return id == fit ? graph.column(prepared.fit_column()) : id;
  })[0];
  node = binder.bind(node, {.axes = prepared.axes});
  if (!binder.parameters.empty()) {
    const std::string& name = binder.parameters[0];
    fail("{}there is no column '{}' to use {} {}: {}{}", place_of(data), name,
         name == text ? "as" : "in", purpose, describe_columns(data, name),
         name == text ? "" : ". Such a formula takes columns and fit, but no parameters");
  }
  const bool reads_fit =
      std::ranges::count(leaves_used(graph, {&node, 1}, Op::column), prepared.fit_column()) > 0;
  return prepared.noise_formulas.emplace_back(
      NoiseFormula{text, column, node, reads_fit, compile(graph, {.columns = {{node}}})});
}

std::vector<std::size_t> columns_read_by(const NoiseFormula& formula,
                                         const PreparedModel& prepared) {
  std::vector<std::size_t> columns = leaves_used(prepared.graph, {&formula.node, 1}, Op::column);
  std::erase(columns, prepared.fit_column());
  return columns;
}

std::vector<ColumnUse> noise_used(const PreparedModel& prepared) {
  const NoiseModel& noise = prepared.noise;
  if (noise.correlated) return {{"covariance", "the given matrix"}};
  std::vector<ColumnUse> uses;
  if (noise.sigma) uses.push_back({"sigma", prepared.label_of(*noise.sigma)});
  if (noise.weights && noise.loss != Loss::events) {
    uses.push_back(
        {noise.loss == Loss::binomial ? "trials" : "weights", prepared.label_of(*noise.weights)});
  }
  if (noise.sigma_x) uses.push_back({"sigma_x", prepared.label_of(*noise.sigma_x)});
  return uses;
}

}  // namespace talweg
