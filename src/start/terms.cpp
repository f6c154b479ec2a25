// Finding a model's separable form. A graph shows it; a callback is called at random points, where
// second differences vanish for parameters that are linear, or that do not interact.
#include "start/terms.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <functional>
#include <numeric>
#include <optional>

#include "core/interrupt.hpp"
#include "expr/analysis.hpp"
#include "expr/operations.hpp"
#include "problem/curve/problem.hpp"
#include "start/proposer.hpp"

namespace talweg::start {
namespace {

using Point = std::vector<double>;

// Of the size of a callback's values: a difference below this is taken for rounding.
constexpr double rounding_share = 1e-11;

struct BlackBox {
  BlackBox(const FitProblem& sample, std::size_t count)
      : sample(sample), features(sample, sample.rows.count) {
    for (std::size_t n = 0; n < 12 * count && points.size() < count && !interrupted(); ++n) {
      const Point point = redrawn(Point(sample.lower.size(), unknown), {});
      if (std::ranges::all_of(call(point), [](double value) { return std::abs(value) < 1e100; }))
        points.push_back(point);
    }
  }

  Point redrawn(Point point, const Indices& which) {
    for (const std::size_t i : which) point[i] = unknown;
    proposer->propose(point, features);
    return point;
  }

  [[nodiscard]] std::vector<double> call(const Point& point) const {
    std::vector<double> values(sample.rows.count);
    call_model(sample, sample.slots_at(point), values);
    return values;
  }

  /// The values at the first two points less those at the last two, relative to their size.
  [[nodiscard]] double second_difference(const std::array<Point, 4>& corners) const {
    std::array<std::vector<double>, 4> f;
    for (std::size_t k = 0; k < 4; ++k)
      f[k] = k == 3 && corners[3] == corners[2] ? f[2] : call(corners[k]);
    double excess = 0;
    double size = 0;
    for (std::size_t row = 0; row < f[0].size(); ++row) {
      excess += std::abs(f[0][row] + f[1][row] - f[2][row] - f[3][row]);
      size += std::abs(f[0][row]) + std::abs(f[1][row]) + std::abs(f[2][row]);
    }
    return size == 0 ? 0 : excess / size;
  }

  /// Whether the effect of a linear parameter depends on another parameter.
  bool interact(std::size_t linear, std::size_t other) {
    return !interrupted() && std::ranges::any_of(points, [&](const Point& from) {
      const Point one = redrawn(from, {linear});
      const Point both = redrawn(one, {other});
      Point two = from;
      two[other] = both[other];
      return second_difference({from, both, one, two}) > rounding_share;
    });
  }

  [[nodiscard]] bool has_no_slope(std::size_t i) const {
    return std::ranges::all_of(points, [&](const Point& from) {
      Point to = from;
      to[i] = std::clamp(from[i] * (1 + 1e-7), sample.lower[i], sample.upper[i]);
      const std::vector<double> before = call(from);
      const std::vector<double> after = call(to);
      // A jump that lies exactly on a row moves that row.
      return std::inner_product(before.begin(), before.end(), after.begin(), 0, std::plus(),
                                std::not_equal_to()) <= 1;
    });
  }

  const FitProblem& sample;
  Features features;
  Random random = Random(0);
  std::unique_ptr<Proposer> proposer = make_blind_proposer(sample, random);
  /// Where the model is finite.
  std::vector<Point> points;
};

Indices nonlinear_in(const PreparedModel& model, std::span<const NodeId> roots) {
  Indices found = leaves_used(model.graph, roots, Op::parameter);
  std::erase_if(found,
                [&](std::size_t i) { return i >= model.free_count || model.linear[i] != 0; });
  std::ranges::sort(found);
  return found;
}

// The parameters of each summand and each factor, down to the first function.
std::vector<Indices> summands_and_factors(const PreparedModel& model) {
  constexpr std::size_t most_parts = 500;
  std::vector<Indices> parts;
  std::vector<char> outer(model.curve + 1);
  outer[model.curve] = 1;
  for (NodeId id = model.curve; id > Graph::one && parts.size() < most_parts; --id) {
    const Node& node = model.graph[id];
    if (outer[id] == 0 || !node.has_parameter) continue;
    const bool adds = node.op == Op::add || node.op == Op::subtract;
    if (!adds && (node.per_row() || node.op == Op::parameter))
      parts.push_back(nonlinear_in(model, {&id, 1}));
    if (adds || node.op == Op::multiply || node.op == Op::negate || node.op == Op::where ||
        node.op == Op::log || node.op == Op::log10 || node.op == Op::sqrt || node.op == Op::norm ||
        node.op == Op::exp || crosses_rows(node.op)) {
      for (const NodeId operand : node.operands())
        outer[operand] |= static_cast<char>(model.graph[operand].per_row());
    } else if (node.op == Op::divide && model.graph[node.in[0]].per_row()) {
      outer[node.in[0]] = 1;
    }
  }
  return parts;
}

// Parameters that are named in turn often belong together, as a centre and a width do.
std::vector<Indices> neighbouring_pairs(const Indices& parameters) {
  std::vector<Indices> pairs;
  for (std::size_t k = 1; k < parameters.size(); ++k)
    pairs.push_back({parameters[k - 1], parameters[k]});
  return pairs;
}

// The condition of a `where` counts even if the arms meet there, since that cannot be seen.
Indices jump_parameters(const PreparedModel& model) {
  std::vector<NodeId> jumps = reachable(model.graph, {&model.curve, 1});
  std::erase_if(jumps, [&](NodeId id) {
    const Op op = model.graph[id].op;
    return !model.graph[id].per_row() || (op != Op::less && op != Op::at_most && op != Op::sign &&
                                          op != Op::floor && op != Op::mod);
  });
  return nonlinear_in(model, jumps);
}

// Where a parameter is fixed or tied, one of two like terms lacks it. Which one is not known, so
// each way to leave out the surplus is tried.
void add_pairings(const Indices& shorter, const Indices& longer, bool some_are_held,
                  std::vector<Pairs>& pairings) {
  constexpr std::size_t most_parameters = 5;
  if (shorter.size() > longer.size()) return add_pairings(longer, shorter, some_are_held, pairings);
  if (shorter.size() == longer.size()) return pairings.push_back(counterparts(shorter, longer));
  if (!some_are_held || longer.size() > most_parameters) return;
  for (unsigned subset = 1; subset < 1U << longer.size(); ++subset) {
    if (std::popcount(subset) != std::ssize(shorter)) continue;
    Indices kept;
    for (std::size_t k = 0; k < longer.size(); ++k) {
      if ((subset >> k & 1) != 0) kept.push_back(longer[k]);
    }
    if (kept != shorter) pairings.push_back(counterparts(shorter, kept));
  }
}

}  // namespace

Pairs counterparts(const Indices& first, const Indices& second) {
  if (first.size() != second.size()) return {};
  Indices left;
  Indices right;
  std::ranges::set_difference(first, second, std::back_inserter(left));
  std::ranges::set_difference(second, first, std::back_inserter(right));
  Pairs pairs;
  for (std::size_t k = 0; k < left.size(); ++k) pairs.emplace_back(left[k], right[k]);
  return pairs;
}

Separation separate(const FitProblem& sample) {
  const PreparedModel& model = *sample.prepared;
  std::optional<BlackBox> box;
  if (model.callback) box.emplace(sample, 8);
  Indices nonlinear;
  for (std::size_t i = 0; i < model.free_count; ++i) {
    if (model.linear[i] == 0) nonlinear.push_back(i);
  }
  Separation found;
  std::vector<Term>& terms = found.terms;
  Indices unscaled = nonlinear;
  for (std::size_t i = 0; i < model.free_count; ++i) {
    if (model.linear[i] == 0) continue;
    Indices shape = box ? nonlinear : nonlinear_in(model, {&model.folded[i], 1});
    if (box) std::erase_if(shape, [&](std::size_t other) { return !box->interact(i, other); });
    if (shape.empty()) continue;
    std::erase_if(unscaled, [&](std::size_t k) { return std::ranges::binary_search(shape, k); });
    const auto same = std::ranges::find(terms, shape, &Term::shape);
    (same != terms.end() ? *same : terms.emplace_back(Term{.shape = shape})).linear.push_back(i);
  }
  if (!unscaled.empty()) terms.insert(terms.begin(), {.shape = unscaled});
  for (std::size_t t = 0; t < terms.size(); ++t) {
    for (const Term& other : std::span(terms).first(t)) {
      add_pairings(terms[t].shape, other.shape, model.parameters.size() > model.free_count,
                   found.pairings);
    }
  }

  for (Indices& part : box ? neighbouring_pairs(nonlinear) : summands_and_factors(model)) {
    const auto within = [&](const Term& term) {
      return part.size() < term.shape.size() && std::ranges::includes(term.shape, part);
    };
    if (!part.empty() && std::ranges::any_of(terms, within) &&
        std::ranges::count(found.parts, part) == 0)
      found.parts.push_back(std::move(part));
  }
  found.jumps = box ? nonlinear : jump_parameters(model);
  if (box) std::erase_if(found.jumps, [&](std::size_t i) { return !box->has_no_slope(i); });
  return found;
}

std::vector<char> linear_by_trial(const FitProblem& sample) {
  BlackBox box(sample, 16);
  std::vector<char> marks(sample.lower.size());
  Indices linear;
  const auto is_straight_from = [&](const Point& from) {
    const Point to = box.redrawn(from, linear);
    Point middle = from;
    for (const std::size_t i : linear) middle[i] = std::midpoint(from[i], to[i]);
    return box.second_difference({from, to, middle, middle}) <= rounding_share;
  };
  for (std::size_t i = 0; i < marks.size() && !box.points.empty(); ++i) {
    linear.push_back(i);
    marks[i] = static_cast<char>(std::ranges::all_of(box.points, is_straight_from));
    if (marks[i] == 0) linear.pop_back();
  }
  return marks;
}

bool is_row_by_row_by_trial(const FitProblem& problem, const Indices& rows) {
  const BlackBox box(problem, 4);
  const FitProblem part = view_of(problem, rows);
  // As long as the whole, in case the callback writes all of its rows whatever it is asked for.
  std::vector<double> alone(problem.rows.count);
  bool varies = false;
  for (const Point& point : box.points) {
    try {
      call_model(part, problem.slots_at(point), std::span(alone).first(rows.size()));
    } catch (const std::exception&) {
      return false;  // It reads arrays of its own, which have all of the rows.
    }
    const std::vector<double> together = box.call(point);
    for (std::size_t k = 0; k < rows.size(); ++k) {
      if (!(std::abs(alone[k] - together[rows[k]]) <= 1e-10 * std::abs(alone[k]))) return false;
      varies |= std::abs(alone[k] - alone[0]) > 1e-3 * std::abs(alone[k]);
    }
  }
  return varies;
}

}  // namespace talweg::start
