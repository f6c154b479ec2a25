// Fitting a spectrum: choose its rows, search, then fit what was found as an ordinary formula.
#include "talweg/peaks.hpp"

#include <algorithm>
#include <cmath>

#include "core/budget.hpp"
#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "core/order.hpp"
#include "core/text.hpp"
#include "eval/evaluator.hpp"
#include "expr/parser.hpp"
#include "fit/options.hpp"
#include "fit/predict/fitted.hpp"
#include "fit/single.hpp"
#include "peaks/artifacts.hpp"
#include "peaks/curves.hpp"
#include "peaks/formula.hpp"
#include "peaks/noise_law.hpp"
#include "peaks/search.hpp"
#include "problem/curve/problem.hpp"
#include "problem/noise/row_noise.hpp"

namespace talweg {
namespace {

using namespace peak_search;

// What a formula calls the two columns.
struct AxisNames {
  std::string x;
  std::string y;
};

AxisNames axis_names(const Data& data, const FitOptions& options) {
  const Axes axes = default_axes(
      data, {chosen_column(data, options.x, "x"), chosen_column(data, options.y, "y")});
  if (!axes.x || !axes.y)
    fail("{}a spectrum needs two columns of numbers, x and y", place_of(data));
  // The usual name will not do if a formula would take it for another column.
  const auto name_of = [&](const std::string& usual, std::size_t column) {
    const ColumnIndex named = column_named(data, usual, true);
    return !named || named == column ? usual : fmt::format("`{}`", data.columns[column].name);
  };
  return {name_of("x", *axes.x), name_of("y", *axes.y)};
}

// The rows, and their errors, that a fit with these options would use.
FitProblem rows_of(const Data& data, const FitOptions& options, const std::string& variable) {
  return set_up(Model("slope*" + variable), data,
                {.start = std::vector<NamedValue>{{"slope", 0}},
                 .sigma = options.sigma,
                 .weights = options.weights,
                 .sigma_x = "none",
                 .x = options.x,
                 .y = options.y,
                 .range = options.range,
                 .where = options.where,
                 .loss = options.loss == Loss::poisson ? Loss::poisson : Loss::squares,
                 .threads = options.threads});
}

Spectrum spectrum_of(const Data& data, const FitProblem& problem) {
  constexpr std::size_t fewest_rows = 5;
  const PreparedModel& prepared = *problem.prepared;
  const Rows& rows = problem.rows;
  if (rows.count < fewest_rows)
    fail("{}too few rows: {}, and a spectrum needs {}", place_of(data), rows.count, fewest_rows);
  std::vector<double> precision(rows.count);
  for (std::size_t row = 0; row < rows.count; ++row) precision[row] = precision_at(problem, row);
  Spectrum spectrum =
      sorted_spectrum(rows.column(prepared.predictors.at(0).column), problem.response(), precision);
  if (spectrum.extent() == 0) fail("{}x is {} in every row", place_of(data), spectrum.x[0]);
  if (!(spectrum.extent() > 1e-100 && spectrum.extent() < 1e100))
    fail("{}x spans {}, which is too large or too small; change its units", place_of(data),
         spectrum.extent());
  return spectrum;
}

// Least squares can leave the curve below zero, where counts have no likelihood.
void lift_above_zero(Decomposition& found) {
  const Spectrum& spectrum = *found.spectrum;
  double lowest = infinity;
  for (std::size_t row = 0; row < spectrum.size(); ++row)
    lowest = std::min(lowest, found.curve_at(row));
  if (lowest > 0 || found.coefficients.empty()) return;
  const std::size_t count =
      found.baseline.kind == Baseline::spline ? curve_count(found.baseline) : 1;
  for (double& coefficient : std::span(found.coefficients).first(count))
    coefficient += spectrum.least_noise - lowest;
}

// Sigma and the Poisson loss state the noise, and a robust loss has a sandwich of its own.
bool leaves_noise_open(const FitProblem& problem, const FitOptions& options) {
  return options.loss == Loss::squares && !problem.noise().is_absolute();
}

// The noise of the rows of a fit, which need not be in order of x.
RowNoise noise_of_rows(const NoiseLaw& law, const Spectrum& spectrum, const FitProblem& problem) {
  const std::span<const double> x = problem.rows.column(problem.prepared->predictors.at(0).column);
  RowNoise noise = {.order = rising_order(x), .correlation = law.correlation};
  std::size_t place = 0;
  for (const std::size_t row : noise.order) {
    while (place + 1 < spectrum.size() && spectrum.x[place] < x[row]) ++place;
    noise.deviation.push_back(std::sqrt(law.variance[place]));
  }
  return noise;
}

FitResult fit_found(const Model& model, const Data& data, FitOptions options,
                    const RowNoise* noise) {
  // With many parameters an iteration is costly, and this is already a thousandth of their errors.
  constexpr std::size_t many_parameters = 60;
  if (options.start.named.size() > many_parameters) {
    options.tolerance = options.tolerance.value_or(1e-5);
    options.max_iterations = options.max_iterations.value_or(200);
  }
  if (options.method.empty()) options.method = "lm";
  check_options(options);
  return fit_single(model, data, options, OnMisfit::search, noise);
}

std::string criterion_in_words(const Decomposition& found, const PeaksOptions& options) {
  std::vector<std::string> chosen;
  if (!options.count) chosen.emplace_back("count");
  if (!options.shape) chosen.emplace_back("shape");
  if (found.baseline_open) chosen.emplace_back("baseline");
  if (chosen.empty()) return "The count, shape and baseline were given.";
  std::string text = fmt::format(
      "The {} {} chosen by the Bayesian information criterion, with the noise measured from the "
      "residuals.",
      list_in_words(chosen), chosen.size() > 1 ? "were" : "was");
  if (options.count) return text;
  text += fmt::format(" A peak must lower chi-square by {:.0f}.", found.line_penalty());
  if (found.visible_share == 0) return text;
  return text + fmt::format(
                    " On top of another it must also change the curve by {:.1g}% of that one's "
                    "height, or leave nothing but noise.",
                    100 * found.visible_share);
}

// A line that is fewer rows wide than this could be a spike.
constexpr double rows_in_sharp_line = 4;

// Spikes are told from sharp lines only by the company of a few lines that are far wider.
bool may_be_lines(const Artifacts& artifacts, const Decomposition& found) {
  const Spectrum& spectrum = *found.spectrum;
  const auto is_wide = [&](const Line& line) {
    return found.family.rough_fwhm(line) > rows_in_sharp_line * spectrum.spacing_at(line[center]);
  };
  const std::size_t wide = std::ranges::count_if(found.lines, is_wide);
  return 2 * wide <= found.lines.size() || artifacts.spikes.size() > 8 + 4 * wide;
}

// A narrow line was found there even without those rows, so they are its top.
bool has_wings(const Spike& spike, const Decomposition& found, const Spectrum& all) {
  const double spacing = all.spacing_at(spike.x);
  return std::ranges::any_of(found.lines, [&](const Line& line) {
    return std::abs(line[center] - spike.x) < 2.5 * spacing &&
           found.family.rough_fwhm(line) < 6 * spacing;
  });
}

// Sets the direction, and takes the artifacts out of the spectrum.
Decomposition search(Spectrum& spectrum, PeaksOptions& options, Artifacts& artifacts) {
  const Spectrum all = spectrum;
  if (!options.all_rows) artifacts.spikes = find_spikes(all);
  if (!artifacts.empty()) spectrum = artifacts.removed_from(all);
  if (!options.direction) options.direction = choose_direction(spectrum, options);
  if (!options.all_rows) artifacts.clipping = find_clipping(spectrum, *options.direction);
  const auto checked_search = [&] {
    check_options(options, spectrum);
    return decompose(spectrum, options);
  };
  if (artifacts.clipping) spectrum = artifacts.removed_from(all);
  Decomposition found = checked_search();
  const bool all_may_be_lines = may_be_lines(artifacts, found);
  const auto is_line = [&](const Spike& spike) {
    return (spike.direction == options.direction || options.direction == PeakDirection::both) &&
           (all_may_be_lines || has_wings(spike, found, all));
  };
  if (std::erase_if(artifacts.spikes, is_line) == 0) return found;
  spectrum = artifacts.removed_from(all);
  return checked_search();
}

void add_warnings(const Decomposition& found, const PeaksOptions& options, PeaksResult& result) {
  if (!options.direction && found.family.direction == PeakDirection::down &&
      !result.peaks.empty()) {
    result.warnings.push_back({"dips",
                               {},
                               "The spectrum's features point down, so dips were fitted, and their "
                               "heights are negative. For peaks, give --direction up."});
  }
  if (!options.count && result.peaks.size() >= most_peaks) {
    result.warnings.push_back({"peak_limit",
                               {},
                               fmt::format("The search stopped at {} peaks, and there may be "
                                           "more. Fit the spectrum a range at a time.",
                                           most_peaks)});
  }
}

void describe_noise(const NoiseLaw& law, const Spectrum& spectrum, PeaksResult& result) {
  // A row is listed before the variance moves by this factor from the last one listed.
  constexpr double step = 1.1;
  double listed = law.variance[0];
  for (std::size_t row = 0; row < spectrum.size(); ++row) {
    const double next = law.variance[std::min(row + 1, spectrum.size() - 1)];
    if (row > 0 && row + 1 < spectrum.size() && next < step * listed && listed < step * next)
      continue;
    listed = law.variance[row];
    result.noise_x.push_back(spectrum.x[row]);
    result.noise_deviation.push_back(std::sqrt(listed) / spectrum.precision[row]);
  }
  result.criterion += fmt::format(" The errors allow for noise that {}.", law.in_words);
  for (Warning& warning : result.warnings) {
    if (warning.code != "poor_fit" || law.correlation.coefficients.empty()) continue;
    warning.message =
        "The residuals show structure, which the errors take for correlated noise. If it is not "
        "noise, the shape or the baseline is wrong, or a peak is missing.";
  }
}

}  // namespace

FitOptions refit_options(const PeaksResult& result, const FitOptions& given) {
  FitOptions refit = result.refit;
  refit.sigma = given.sigma;
  refit.weights = given.weights;
  return refit;
}

std::vector<double> term_values(const FitResult& result, const std::string& formula,
                                std::span<const double> x) {
  Graph graph;
  std::vector<std::string> names = {"x"};
  std::vector<NodeId> nodes = {graph.column(0)};
  for (const Estimate& parameter : result.parameters) {
    nodes.push_back(graph.parameter(names.size() - 1));
    names.push_back(parameter.name);
  }
  return evaluate_rows(graph, parse_expression(graph, formula, names, nodes), result.values(),
                       std::array{x.data()}, x.size());
}

std::vector<Estimate> Peak::estimates() const {
  std::vector<Estimate> all = {center, height, fwhm, area};
  all.insert(all.end(), details.begin(), details.end());
  return all;
}

std::vector<double> PeaksResult::peak_curve(std::size_t index, std::span<const double> x) const {
  if (index >= peaks.size())
    fail("there is no peak at index {}: the result has {}", index, count_of(peaks.size(), "peak"));
  return term_values(*this, peaks[index].formula, x);
}

std::vector<double> PeaksResult::baseline_curve(std::span<const double> x) const {
  return term_values(*this, baseline_formula, x);
}

Table peak_curves_table(const Data& data, const PeaksOptions& options, const PeaksResult& result) {
  FitOptions refit = refit_options(result, options.fit);
  refit.where = options.fit.where;
  Table table = curve_table(result.model, data, refit, result);
  if (result.prepared->predictors.empty()) {
    // A constant does not read x.
    const FitProblem problem = rows_of(data, options.fit, axis_names(data, options.fit).x);
    const std::span<const double> x = problem.rows.column(problem.prepared->predictors[0].column);
    table.columns.insert(table.columns.begin(), {.name = "x", .values = {x.begin(), x.end()}});
  }
  const std::vector<double> x = table.columns[0].values;
  table.columns.push_back({.name = "baseline", .values = result.baseline_curve(x)});
  for (std::size_t k = 0; k < result.peaks.size(); ++k)
    table.columns.push_back(
        {.name = fmt::format("peak{}", k + 1), .values = result.peak_curve(k, x)});
  return table;
}

namespace {

PeaksResult find_and_fit(const Data& data, const PeaksOptions& options) {
  const FitOptions& fit = options.fit;
  if (fit.loss > Loss::poisson || fit.trials.given() || !fit.covariance.empty() ||
      (fit.sigma_x.given() && fit.sigma_x.name != "none"))
    fail(
        "peaks takes no successes, events, covariance or errors in x; fit the model that it finds");
  const AxisNames names = axis_names(data, options.fit);
  const FitProblem given = rows_of(data, options.fit, names.x);
  Spectrum spectrum = spectrum_of(data, given);
  check_options(options, spectrum);
  PeaksOptions directed = options;
  Artifacts artifacts;
  bool cut_short = false;
  Decomposition found = within_half_of_budget([&] {
    Decomposition so_far = search(spectrum, directed, artifacts);
    cut_short = Budget::current() != nullptr && Budget::current()->ran_out();
    return so_far;
  });
  if (options.fit.loss == Loss::poisson) lift_above_zero(found);

  PeaksResult result;
  result.refit = options.fit;
  result.refit.sigma_x = "none";
  result.refit.where = artifacts.added_to(options.fit.where, names.x, names.y);
  for (std::vector<Definition>* definitions : {&result.refit.derive, &result.refit.ties}) {
    for (Definition& definition : *definitions)
      definition.formula = with_areas(found, definition.formula, place_of(data));
  }
  add_starts(found, result.refit);
  const std::optional<NoiseLaw> law =
      leaves_noise_open(given, options.fit) ? choose_noise_law(found) : std::nullopt;
  const RowNoise noise =
      law ? noise_of_rows(*law, spectrum, rows_of(data, result.refit, names.x)) : RowNoise();
  static_cast<FitResult&>(result) =
      fit_found(model_formula(found, names.x), data, result.refit, law ? &noise : nullptr);
  if (cut_short) {
    result.status = Status::iteration_limit;
    result.message = "The budget ended the search, so there may be more peaks than these.";
  }
  if (interrupted()) result.status = Status::interrupted;
  result.refit.start.named.clear();
  for (const Estimate& parameter : result.parameters) {
    if (parameter.role == Role::free)
      result.refit.start.named.push_back({parameter.name, parameter.value});
  }
  result.refit.sigma.values = result.refit.weights.values = std::nullopt;
  result.source = data.source;
  result.shape = found.family.shape;
  result.baseline = found.baseline;
  result.baseline_formula = baseline_formula(found, "x");
  result.criterion = criterion_in_words(found, options);
  if (law) describe_noise(*law, spectrum, result);
  result.peaks = measure_peaks(result.shape, peak_terms(found), result);
  add_warnings(found, options, result);
  std::ranges::move(artifacts.warnings(), std::back_inserter(result.warnings));
  return result;
}

}  // namespace

PeaksResult peaks(const Data& data, const PeaksOptions& options) {
  return within_budget(options.fit, [&] { return find_and_fit(data, options); });
}

PeaksResult peaks(std::span<const double> x, std::span<const double> y,
                  const PeaksOptions& options) {
  return peaks(Data{{"x", x}, {"y", y}}, options);
}

}  // namespace talweg
