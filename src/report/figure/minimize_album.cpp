// The pictures of minimize, compare and root: how the objective, the gradient and the error fall.
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/fail.hpp"
#include "report/figure/album.hpp"
#include "report/figure/palette.hpp"
#include "report/figure/scale.hpp"
#include "report/landscape/survey.hpp"

namespace talweg {
namespace picture {
namespace {

struct Run {
  std::string name;
  Status status;
  Trace trace;
  /// The answer that it was heading for, and the objective there; empty if none is known.
  std::vector<double> goal;
  double least = unknown;
};

std::vector<double> distances(const Run& run) {
  std::vector<double> found(run.trace.size(), unknown);
  for (std::size_t step = 0; step < found.size() && run.goal.size() == run.trace.variables;
       ++step) {
    found[step] = std::inner_product(
        run.goal.begin(), run.goal.end(), run.trace[step].begin(), 0.0,
        [](double a, double b) { return std::hypot(a, b); }, std::minus());
  }
  return found;
}

// A logarithmic axis leaves out the zeros of an exact answer, and has nothing to show without more.
bool has_positive(const Panel& panel) {
  return std::ranges::any_of(
      panel.series, [](const Series& series) { return extent_of(series.y, true).upper > 0; });
}

// `measure` gives a run's value at each iteration.
template <class Measure>
void add_history(Figure& figure, std::span<const Run> runs, Axis axis, const Measure& measure) {
  const auto length = [](const Run& run) { return run.trace.size(); };
  const std::size_t longest = length(*std::ranges::max_element(runs, {}, length));
  const std::size_t shortest = length(*std::ranges::min_element(runs, {}, length));
  // On an even axis a long run would squeeze a short one against the edge.
  const bool log_x = longest > 300 && longest > 20 * shortest;
  Panel panel = {.x = {.label = log_x ? "iteration + 1" : "iteration", .log = log_x, .whole = true},
                 .y = std::move(axis),
                 .attached = !figure.panels.empty()};
  for (std::size_t k = 0; k < runs.size(); ++k) {
    const Run& run = runs[k];
    Series line = {.label = run.name + failure_remark(run.status),
                   .style = nth_style(k),
                   .x = std::vector<double>(length(run)),
                   .y = measure(run)};
    if (runs.size() == 1) line.style = {.color = blue, .marker = Marker::dot, .size = 3.5};
    if (length(run) > (runs.size() == 1 ? 80 : 40)) line.style.marker = Marker::none;
    std::iota(line.x.begin(), line.x.end(), log_x ? 1.0 : 0.0);
    // A run that blows up must not flatten the others.
    line.framed = run.status != Status::diverged;
    panel.series.push_back(std::move(line));
  }
  if (figure.panels.empty()) panel.y.log &= has_positive(panel);
  if (figure.panels.empty() || has_positive(panel)) figure.panels.push_back(std::move(panel));
}

void add_errors(Figure& figure, std::span<const Run> runs, const std::string& answer) {
  add_history(figure, runs, {.label = "distance to " + answer, .log = true}, distances);
  figure.height = 1.4 + 1.75 * static_cast<double>(figure.panels.size());
}

Figure descent_figure(std::span<const Run> runs, bool maximized) {
  const double sign = maximized ? -1 : 1;
  double least = infinity;
  for (const Run& run : runs) least = std::fmin(least, sign * run.least);
  Figure figure = {.caption =
                       "The objective, the norm of the gradient and the error at each iteration."};
  if (std::isfinite(least)) {
    const std::string label = maximized ? "maximum − objective" : "objective − minimum";
    add_history(figure, runs, {.label = label, .log = true}, [&](const Run& run) {
      std::vector<double> excess = run.trace.objective;
      // With constraints, an iterate may lie beyond the optimum.
      for (double& value : excess) value = std::abs(sign * value - least);
      return excess;
    });
  } else {
    add_history(figure, runs, {.label = "objective"},
                [](const Run& run) { return run.trace.objective; });
  }
  add_history(figure, runs, {.label = "gradient norm", .log = true},
              [](const Run& run) { return run.trace.gradient_norm; });
  if (runs[0].status == Status::not_finite)
    figure.note = "The objective is not finite at the start.";
  add_errors(figure, runs, maximized ? "maximum" : "minimum");
  return figure;
}

MinimizeOptions tracing(MinimizeOptions options) {
  options.trace = true;
  options.callback = {};
  return options;
}

Run run_of(const Function& objective, const MinimizeOptions& options,
           const MinimizeResult& result) {
  const MinimizeResult end = survey::refined(objective, options, result);
  if (!end.converged()) return {result.method, result.status, result.trace};
  return {result.method, result.status, result.trace, end.x, end.objective};
}

std::vector<Method> methods_of(const Comparisons& comparisons) {
  std::vector<Method> methods(comparisons.runs.size());
  std::ranges::transform(comparisons.runs, methods.begin(), &Comparison::method);
  return methods;
}

Album::Entry landscape_entry(const Function& objective, const MinimizeOptions& options,
                             const MinimizeResult& best, const std::vector<Method>& methods) {
  const auto draw = [objective, options = tracing(options), methods,
                     goal = survey::goal_of(best)](const FigureOptions& look) {
    const Landscape land =
        landscape(objective, options,
                  {.log_x = look.log_x, .log_y = look.log_y, .methods = methods, .goal = goal});
    return album({&land, 1}).entries[0].draw(look);
  };
  return {"landscape", draw, best.x.size() <= 2 && best.status != Status::not_finite};
}

Page optimum_page(const MinimizeResult& result) {
  Page page = page_of(result, result.maximized ? "Maximum" : "Minimum", result.model,
                      to_text(result), interval_heading(result.intervals, result.level));
  Page::Section constraints = {"Constraints", {{"Constraint", "At the answer", "Multiplier"}}};
  for (const ConstraintState& state : result.constraints) {
    constraints.rows.push_back({state.text,
                                result.status == Status::infeasible && state.violation > 0
                                    ? "broken"
                                : state.active ? "active"
                                               : "not active",
                                state.active ? cell_text(state.multiplier) : ""});
  }
  page.tables.push_back(std::move(constraints));
  page.tables.push_back(
      {"The run",
       {{"Method", "Objective", "Iterations", "Evaluations"},
        {result.method, cell_text(result.objective, 12), std::to_string(result.iterations),
         std::to_string(result.evaluations)}}});
  return page;
}

}  // namespace
}  // namespace picture

Album album(const Function& objective, const MinimizeOptions& options,
            const MinimizeResult& result) {
  using namespace picture;
  const auto draw = [objective, options, &result](const FigureOptions&) {
    if (result.status == Status::interrupted && result.trace.size() == 0)
      fail("a run that was stopped can be drawn only if it kept its trace");
    const Run run =
        run_of(objective, options,
               result.trace.size() > 0
                   ? result
                   : Problem(objective, tracing(options), survey::goal_of(result)).solve());
    return descent_figure({&run, 1}, result.maximized);
  };
  Album pictures = {
      {{"convergence", draw}, landscape_entry(objective, options, result, {options.method})},
      [&result] { return optimum_page(result); }};
  pictures.entries.push_back({"profiles",
                              [&result](const FigureOptions&) { return profiles_of(result); },
                              !result.profiles.empty()});
  // The best so far of a search says less than the landscape does.
  const bool searched = options.global || options.method == Method::grid;
  if (searched && pictures.entries[1].in_report)
    std::swap(pictures.entries[0], pictures.entries[1]);
  return pictures;
}

Album album(const Function& objective, const MinimizeOptions& options,
            const Comparisons& comparisons) {
  using namespace picture;
  const MinimizeResult& best = comparisons.best().result;
  const auto draw = [objective, options, &comparisons, &best](const FigureOptions&) {
    const Comparisons traced =
        best.trace.size() > 0
            ? comparisons
            : compare(objective, tracing(options), methods_of(comparisons), survey::goal_of(best));
    std::vector<Run> runs;
    runs.reserve(traced.runs.size());
    for (const Comparison& run : traced.runs)
      runs.push_back(run_of(objective, options, run.result));
    return descent_figure(runs, best.maximized);
  };
  const auto page = [&comparisons, &best] {
    Page made = page_of(best, "Methods compared", best.model, to_text(comparisons));
    made.tables.insert(made.tables.begin(), {"Methods", report::method_rows(comparisons)});
    return made;
  };
  return {
      {{"convergence", draw}, landscape_entry(objective, options, best, methods_of(comparisons))},
      page};
}

Album album(const RootResult& result) {
  using namespace picture;
  const auto draw = [&result](const FigureOptions&) {
    if (result.trace.size() == 0)
      fail("a root's convergence is drawn from its trace, and it has none");
    const Run run = {result.method, result.status, result.trace,
                     result.converged() ? result.x : std::vector<double>()};
    Figure figure = {.caption = "The norm of the residuals and the error at each iteration."};
    add_history(figure, {&run, 1}, {.label = "norm of the residuals", .log = true},
                [](const Run& own) { return own.trace.objective; });
    add_errors(figure, {&run, 1}, "answer");
    return figure;
  };
  const auto page = [&result] {
    return page_of(result, "Root", fmt::to_string(fmt::join(result.equations, "\n")),
                   to_text(result));
  };
  return {{{"convergence", draw, result.trace.size() > 0}}, page};
}

}  // namespace talweg
