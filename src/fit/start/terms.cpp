// A model as a sum of terms, each a shape times a linear parameter.
#include "fit/start/terms.hpp"

#include <algorithm>
#include <cmath>

#include <functional>
#include <numeric>
#include <stdexcept>

#include "core/interrupt.hpp"
#include "expr/analysis.hpp"
#include "expr/operations.hpp"
#include "fit/start/proposer.hpp"

namespace talweg::start {
namespace {

// Calls a callback at blind draws.
class Sounder {
 public:
  explicit Sounder(const FitProblem& sample)
      : sample_(sample),
        proposer_(make_blind_proposer(sample, random_)),
        clues_(sample, {sample.response().begin(), sample.response().end()}, sample.rows.count) {
    const std::size_t wanted = sample.rows.count > 10'000 ? 6 : 16;
    for (int tries = 0; tries < 200 && points.size() < wanted && !interrupted(); ++tries) {
      const std::vector<double> point = redrawn(std::vector(sample.lower.size(), unknown), {});
      const std::vector<double> values = call(point);
      if (std::ranges::all_of(values, [](double value) { return std::abs(value) < 1e100; }))
        points.push_back(point);
    }
  }

  std::vector<double> redrawn(std::vector<double> point, const Indices& which) {
    for (const std::size_t i : which) point[i] = unknown;
    proposer_->propose(point, clues_);
    return point;
  }

  [[nodiscard]] std::vector<double> call(std::span<const double> point) const {
    const PreparedModel& model = *sample_.prepared;
    std::vector<double> values(sample_.rows.count);
    model.callback->values(sample_.rows.column(model.predictors.at(0).column),
                           expand(model, sample_.slots_at(point)).values, values);
    return values;
  }

  // Whether the models at the first two points add up to those at the last two.
  [[nodiscard]] bool balances(const std::array<std::vector<double>, 4>& corners) const {
    std::array<std::vector<double>, 4> f;
    for (std::size_t k = 0; k < 4; ++k)
      f[k] = k == 3 && corners[3] == corners[2] ? f[2] : call(corners[k]);
    double imbalance = 0;
    double size = 0;
    for (std::size_t row = 0; row < f[0].size(); ++row) {
      imbalance += std::abs(f[0][row] + f[1][row] - f[2][row] - f[3][row]);
      size += std::abs(f[0][row]) + std::abs(f[1][row]) + std::abs(f[2][row]);
    }
    return imbalance <= 1e-11 * size;
  }

  bool is_linear_in(const Indices& which) {
    return !points.empty() && std::ranges::all_of(points, [&](const std::vector<double>& from) {
      const std::vector<double> to = redrawn(from, which);
      std::vector<double> middle = from;
      for (const std::size_t i : which) middle[i] = std::midpoint(from[i], to[i]);
      return balances({from, to, middle, middle});
    });
  }

  // Whether the effect of a linear parameter depends on another.
  bool interact(std::size_t linear, std::size_t other) {
    const std::size_t trials = std::min<std::size_t>(points.size(), 8);
    return std::ranges::any_of(
        std::span(points).first(trials), [&](const std::vector<double>& from) {
          const std::vector<double> one = redrawn(from, {linear});
          const std::vector<double> both = redrawn(one, {other});
          std::vector<double> two = from;
          two[other] = both[other];
          return std::isfinite(call(two).back()) && !balances({from, both, one, two});
        });
  }

  // Whether a small change in a parameter never has any effect.
  [[nodiscard]] bool has_no_slope(std::size_t i) const {
    return std::ranges::all_of(points, [&](const std::vector<double>& from) {
      std::vector<double> to = from;
      to[i] = std::clamp(from[i] * (1 + 1e-7), sample_.lower[i], sample_.upper[i]);
      const std::vector<double> before = call(from);
      const std::vector<double> after = call(to);
      // A jump that lies exactly on a row moves that row.
      return std::inner_product(before.begin(), before.end(), after.begin(), 0, std::plus(),
                                std::not_equal_to()) <= 1;
    });
  }

  /// Where the model is finite.
  std::vector<std::vector<double>> points;

 private:
  const FitProblem& sample_;
  Random random_ = Random(0);
  std::unique_ptr<Proposer> proposer_;
  Clues clues_;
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
  if (model.callback) sounder.emplace(sample);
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

std::shared_ptr<const PreparedModel> sound_out_callback(const FitProblem& sample) {
  const auto model = std::make_shared<PreparedModel>(*sample.prepared);
  for (Callback::Function* function : {&model->callback->values, &model->callback->jacobian}) {
    if (!*function) continue;
    *function = [inner = *function](auto x, auto parameters, std::span<double> out) {
      try {
        inner(x, parameters, out);
      } catch (const std::logic_error&) {
        std::ranges::fill(out, unknown);
      } catch (const std::runtime_error&) {
        std::ranges::fill(out, unknown);
      }
    };
  }
  FitProblem guarded = view_of(sample);
  guarded.prepared = model;
  Sounder sounder(guarded);
  Indices linear;
  for (std::size_t i = 0; i < model->free_count; ++i) {
    linear.push_back(i);
    model->linear[i] = static_cast<char>(sounder.is_linear_in(linear));
    if (model->linear[i] == 0) linear.pop_back();
  }
  return model;
}

}  // namespace talweg::start
