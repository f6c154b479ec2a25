// A model as a sum of terms, each a shape times a linear parameter.
#include "start/terms.hpp"

#include <algorithm>
#include <optional>

#include "expr/analysis.hpp"
#include "expr/operations.hpp"
#include "start/sounder.hpp"

namespace talweg::start {
namespace {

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

// The condition of a `where` counts even if the arms meet there, since that cannot be seen.
Indices jump_parameters(const PreparedModel& model) {
  std::vector<NodeId> jumps = reachable(model.graph, {&model.curve, 1});
  std::erase_if(jumps, [&](NodeId id) {
    const Op op = model.graph[id].op;
    return !model.graph[id].per_row() ||
           (op != Op::less && op != Op::at_most && op != Op::sign && op != Op::floor);
  });
  return nonlinear_in(model, jumps);
}

std::vector<Indices> singles_and_pairs(std::span<const Term> terms) {
  std::vector<Indices> parts;
  for (const Term& term : terms) {
    for (std::size_t k = 0; k < term.shape.size(); ++k) {
      parts.push_back({term.shape[k]});
      if (k > 0) parts.push_back({term.shape[k - 1], term.shape[k]});
    }
  }
  return parts;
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

Anatomy dissect(const FitProblem& sample) {
  const PreparedModel& model = *sample.prepared;
  std::optional<Sounder> sounder;
  if (model.callback) sounder.emplace(sample, 8);
  Indices nonlinear;
  for (std::size_t i = 0; i < model.free_count; ++i) {
    if (model.linear[i] == 0) nonlinear.push_back(i);
  }
  Anatomy anatomy;
  std::vector<Term>& terms = anatomy.terms;
  Indices unscaled = nonlinear;
  for (std::size_t i = 0; i < model.free_count; ++i) {
    if (model.linear[i] == 0) continue;
    Indices shape = sounder ? nonlinear : nonlinear_in(model, {&model.folded[i], 1});
    if (sounder)
      std::erase_if(shape, [&](std::size_t other) { return !sounder->interact(i, other); });
    if (shape.empty()) continue;
    std::erase_if(unscaled, [&](std::size_t k) { return std::ranges::binary_search(shape, k); });
    const auto same = std::ranges::find(terms, shape, &Term::shape);
    (same != terms.end() ? *same : terms.emplace_back(Term{.shape = shape})).linear.push_back(i);
  }
  if (!unscaled.empty()) terms.insert(terms.begin(), {.shape = unscaled});

  for (Indices& part : sounder ? singles_and_pairs(terms) : summands_and_factors(model)) {
    const auto within = [&](const Term& term) {
      return part.size() < term.shape.size() && std::ranges::includes(term.shape, part);
    };
    if (!part.empty() && std::ranges::any_of(terms, within) &&
        std::ranges::count(anatomy.parts, part) == 0)
      anatomy.parts.push_back(std::move(part));
  }
  anatomy.jumps = sounder ? nonlinear : jump_parameters(model);
  if (sounder)
    std::erase_if(anatomy.jumps, [&](std::size_t i) { return !sounder->has_no_slope(i); });
  return anatomy;
}

}  // namespace talweg::start
