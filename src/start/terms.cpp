// A model as a sum of terms, each a shape times a linear parameter.
#include "start/terms.hpp"

#include <algorithm>
#include <optional>

#include "expr/analysis.hpp"
#include "start/black_box.hpp"

namespace talweg::start {
namespace {

Indices nonlinear_in(const PreparedModel& model, std::span<const NodeId> roots) {
  Indices found = leaves_used(model.graph, roots, Op::parameter);
  std::erase_if(found,
                [&](std::size_t i) { return i >= model.free_count || model.linear[i] != 0; });
  std::ranges::sort(found);
  return found;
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

  found.jumps = box ? nonlinear : jump_parameters(model);
  if (box) std::erase_if(found.jumps, [&](std::size_t i) { return !box->has_no_slope(i); });
  return found;
}

}  // namespace talweg::start
