// Testing a hypothesis by the rise of the objective when the fit must meet it. That rise, over the
// one that marks a standard error, is the extra sum of squares or the likelihood ratio, whatever
// the noise model.
#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "core/text.hpp"
#include "expr/analysis.hpp"
#include "expr/lexer.hpp"
#include "fit/inference/inference.hpp"
#include "fit/inference/linked.hpp"
#include "problem/binding/group_names.hpp"
#include "problem/noise/quantiles.hpp"

namespace talweg {
namespace {

[[noreturn]] void refuse_idle_hypothesis(const std::string& hypothesis) {
  fail(
      "the hypothesis '{}' removes no freedom from the fit, so there is nothing to test: what it "
      "names is fixed, tied, shared or constrained already, or the data do not determine it",
      hypothesis);
}

void require_free_values(LinkedFit& linked, std::span<const std::string> equations,
                         const std::string& hypothesis) {
  Quantities& quantities = linked.quantities();
  const std::vector<char> none(quantities.free_count());
  for (const std::string& equation : equations) {
    for (const Relation& relation : parse_relations(quantities.graph, equation)) {
      const NodeId difference =
          quantities.bind(relation.difference, fmt::format("the hypothesis '{}'", hypothesis));
      if (quantities.reads_only(difference, none)) refuse_idle_hypothesis(hypothesis);
    }
  }
}

// Each block's part in the rise is in proportion to its part in the variance of what is tested.
double welch_freedom(const PooledFit& fit, const LinkedFit& linked, const squares::Solution& free,
                     const squares::Solution& held) {
  std::vector<double> rises;
  for (std::size_t k = 0; k < fit.blocks.size(); ++k) {
    const Posed posed(fit.blocks[k]);
    const double rise = posed.cost_at(linked.own_point(held.point, k)) -
                        posed.cost_at(linked.own_point(free.point, k));
    rises.push_back(std::max(rise, 0.0) / fit.own_scatter[k].cost_unit);
  }
  return fit.freedom_of_sum(rises);
}

Warning untested_warning(const std::string& hypothesis, Status status) {
  return {"not_tested",
          {},
          fmt::format("The hypothesis '{}' is not tested, since {}.", hypothesis,
                      status == Status::infeasible
                          ? "no values were found that meet it, the bounds and the constraints"
                          : "the fit under it did not converge; fit that form of the model itself, "
                            "and compare the two")};
}

}  // namespace

std::vector<std::string> equations_of(const std::string& hypothesis) {
  const std::string text = GroupFormula(hypothesis).text;
  const auto refuse = [&] {
    fail("the hypothesis '{}' must be an equation such as c == 0, or several joined by 'and'",
         hypothesis);
  };
  std::vector<std::string> equations;
  Lexer lexer(text);
  std::size_t from = 0;
  for (Token token = lexer.next();;) {
    const Token next = lexer.next();
    const std::string_view mark = token.kind == Token::mark ? token.spelling : "";
    if (mark == "!=" || mark == "or" || mark == "not") refuse();
    if (token.kind == Token::end || mark == "and") {
      equations.push_back(text.substr(from, token.position - from));
      from = next.position;
    }
    if (token.kind == Token::end) break;
    token = next;
  }
  for (const std::string& equation : equations) {
    if (trim(equation).empty()) refuse();
    Graph graph;
    const std::vector<Relation> chain = parse_relations(graph, equation);
    const auto is_open = [](const Relation& each) { return each.limits.lower < each.limits.upper; };
    if (chain.empty() || std::ranges::any_of(chain, is_open)) refuse();
  }
  return equations;
}

void test_hypothesis(const PooledFit& fit, const std::string& hypothesis, const FitOptions& options,
                     FitResult& whole) {
  // A refit may end this much below the fit, in squared standard errors, by their tolerances alone.
  constexpr double tolerated_fall = 0.01;
  const std::vector<std::string> equations = equations_of(hypothesis);
  LinkedFit linked(fit, options, GroupFormula(hypothesis).names);
  require_free_values(linked, equations, hypothesis);
  HypothesisTest& test = whole.tests.emplace_back(HypothesisTest{hypothesis});
  if (interrupted()) return;

  const bool welch = fit.scatters_differ();
  const std::vector<double> weights =
      welch ? fit.weights(&Dispersion::cost_unit) : std::vector<double>();
  const squares::Solution free =
      fit.blocks.size() == 1 ? fit.solution
                             : linked.solve({}, linked.widened(fit.solution.point), weights);
  const squares::Solution held = linked.solve(equations, free.point, weights);
  if (free.status != Status::converged || held.status != Status::converged) {
    whole.warnings.push_back(untested_warning(hypothesis, held.status));
    return;
  }
  if (held.determination.rank >= free.determination.rank) refuse_idle_hypothesis(hypothesis);

  const double rise = (held.cost - free.cost) / (welch ? 1 : fit.scatter.cost_unit);
  test.degrees_of_freedom = free.determination.rank - held.determination.rank;
  test.residual_degrees_of_freedom =
      welch ? welch_freedom(fit, linked, free, held) : fit.scatter.freedom;
  const auto freedom = static_cast<double>(test.degrees_of_freedom);
  const double ratio = std::max(rise, 0.0) / freedom;
  test.statistic = std::isinf(test.residual_degrees_of_freedom) ? ratio * freedom : ratio;
  test.p_value = chance_above(ratio, freedom, test.residual_degrees_of_freedom);
  if (rise < -tolerated_fall) {
    whole.warnings.push_back(
        {"lower_minimum",
         {},
         fmt::format("The fit under '{}' is better than the one without it. Start the fit there.",
                     hypothesis)});
  }
  if (welch && std::isfinite(fit.scatter.freedom) && !whole.warns("unequal_scatter")) {
    whole.warnings.push_back({"unequal_scatter",
                              {},
                              "The groups differ clearly in their scatter, so tests weigh each by "
                              "its own, as Welch's does, and do not pool them."});
  }
}

}  // namespace talweg
