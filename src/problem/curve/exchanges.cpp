// Finding the exchanges of a model. The graph suggests them, and each is tested at arbitrary values
// of the parameters and the columns, so the answer holds for any data.
#include "problem/curve/exchanges.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>
#include <utility>

#include "core/random.hpp"
#include "expr/analysis.hpp"
#include "expr/operations.hpp"
#include "linalg/vectors.hpp"
#include "problem/curve/dynamics.hpp"

namespace talweg {
namespace {

// An operation across rows is replaced by one within a row, which keeps equal operands equal.
double value_from(const Node& node, std::span<const double> values) {
  const auto [a, b, c] = node.in;
  return is_elementwise(node.op) ? value_of(node.op, values[a], values[b], values[c])
                                 : values[a] * (1 + values[b]) + values[c];
}

class ExchangeFinder {
 public:
  explicit ExchangeFinder(const PreparedModel& model)
      : model_(model), graph_(model.graph), places_(model.curve + 1), slots_(model.slot_count + 1) {
    Random random(0);
    for (double& slot : slots_) slot = random.uniform(0.3, 1.7);
  }

  std::vector<Exchange> find() && {
    places_[model_.curve] = elsewhere;
    for (NodeId id = model_.curve; id > Graph::one; --id) {
      if (places_[id] != 0 && graph_[id].per_row() && graph_[id].has_parameter) visit(id);
    }
    return std::move(found_);
  }

 private:
  using Slots = std::vector<std::size_t>;

  /// Bits for what a node is part of, by arithmetic alone.
  static constexpr unsigned divisor = 1;
  static constexpr unsigned exponent = 2;
  static constexpr unsigned elsewhere = 4;

  /// A uniform node that scales or shifts values from the data.
  struct Rate {
    NodeId node;
    NodeId user;
    NodeId partner;
  };

  void visit(NodeId id) {
    const Node& node = graph_[id];
    const auto [a, b, c] = node.in;
    const Op op = node.op;
    const bool combines =
        op == Op::add || op == Op::subtract || op == Op::multiply || op == Op::divide;
    const bool grows = op == Op::exp || op == Op::expm1;
    const unsigned passed = combines || op == Op::negate ? places_[id] : elsewhere;
    places_[a] |= grows ? exponent : op == Op::pow ? divisor : passed;
    places_[b] |= op == Op::pow ? exponent : op == Op::divide ? divisor : passed;
    places_[c] |= passed;

    if (op == Op::tanh || op == Op::erf || op == Op::erfc || op == Op::atan ||
        ((grows || op == Op::pow) && (places_[id] & divisor) != 0))
      find_levels(op == Op::pow ? b : a);
    if (!combines || (places_[id] & (divisor | exponent)) == 0) return;
    const Rate rate = graph_[a].per_row() ? Rate{b, id, a} : Rate{a, id, b};
    if (graph_[rate.node].per_row() || !graph_[rate.node].has_parameter) return;
    for (const Rate& later : rates_) {
      if (later.partner == rate.partner && graph_[later.user].op == op &&
          places_[later.user] == places_[id])
        try_rates(rate, later);
    }
    rates_.push_back(rate);
  }

  [[nodiscard]] Slots free_in(NodeId id) const {
    Slots slots = leaves_used(graph_, {&id, 1}, Op::parameter);
    std::erase_if(slots, [&](std::size_t slot) { return slot >= model_.free_count; });
    return slots;
  }

  // The nodes up to `last` in an imagined row. Constants that carry units are brought near 1, so
  // that nothing overflows. Each node in `forced` takes the value beside it.
  [[nodiscard]] std::vector<double> row_values(
      NodeId last, std::span<const double> slots, std::size_t row,
      std::span<const std::pair<NodeId, double>> forced = {}) const {
    std::vector<double> values(last + 1);
    for (NodeId id = Graph::one; id <= last; ++id) {
      const Node& node = graph_[id];
      if (node.op == Op::parameter) {
        values[id] = slots[node.index];
      } else if (node.op == Op::constant) {
        const double decades = std::log10(std::abs(node.value));
        values[id] =
            std::abs(decades) <= 1 ? node.value : std::copysign(1 + decades / 100, node.value);
      } else if (is_leaf(node.op)) {
        const double turns = static_cast<double>((row + 1) * (id + 1)) * std::numbers::phi;
        values[id] = 2 + 3 * (turns - std::floor(turns));
      } else {
        values[id] = value_from(node, values);
      }
      for (const auto& [which, value] : forced) values[id] = which == id ? value : values[id];
    }
    return values;
  }

  [[nodiscard]] double value(NodeId id, std::span<const double> slots, std::size_t row = 0) const {
    return row_values(id, slots, row)[id];
  }

  static bool agree(double one, double other) {
    return std::abs(one - other) < 1e-12 * std::abs(one);
  }

  [[nodiscard]] std::vector<double> negated(const Slots& which) const {
    std::vector<double> slots = slots_;
    for (const std::size_t slot : which) slots[slot] = -slots[slot];
    return slots;
  }

  // The fewest parameters that negate a node, with one that negates its trend first; or none.
  [[nodiscard]] Slots negating(NodeId id) const {
    constexpr std::size_t most_together = 4;
    const Slots inside = free_in(id);
    const auto trend = [&](std::span<const double> slots) {
      return value(id, slots, 1) - value(id, slots);
    };
    for (std::size_t subset = 1; subset < 1U << std::min(inside.size(), most_together); ++subset) {
      Slots which;
      for (std::size_t k = 0; subset >> k != 0; ++k) {
        if ((subset >> k & 1) != 0) which.push_back(inside[k]);
      }
      if (!agree(value(id, slots_), -value(id, negated(which)))) continue;
      std::ranges::stable_sort(which, {}, [&](std::size_t slot) {
        return agree(trend(slots_), trend(negated({slot})));
      });
      return which;
    }
    return {};
  }

  void find_levels(NodeId argument) {
    const Slots which = negating(argument);
    if (which.empty() || std::ranges::count(found_, which, &Exchange::negated) > 0) return;
    const double curve = value(model_.curve, slots_);
    std::vector<double> slots = negated(which);
    if (agree(curve, value(model_.curve, slots))) return;
    std::vector<Parameter> levels = model_.parameters;
    const Slots inside = free_in(argument);
    std::erase_if(levels, [&](const Parameter& level) {
      return level.role != Role::free || std::ranges::count(inside, level.slot) > 0;
    });
    for (std::size_t k = 0; k < levels.size(); ++k) {
      for (const Parameter& other : std::span(levels).subspan(k + 1)) {
        std::swap(slots[levels[k].slot], slots[other.slot]);
        if (agree(curve, value(model_.curve, slots)))
          found_.push_back({levels[k].node, other.node, levels[k].slot, other.slot, false, which});
        std::swap(slots[levels[k].slot], slots[other.slot]);
      }
    }
  }

  [[nodiscard]] std::optional<std::size_t> slot_setting(NodeId id, NodeId but_not) const {
    const Slots others = free_in(but_not);
    for (const std::size_t slot : free_in(id)) {
      if (model_.linear[slot] == 0 && std::ranges::count(others, slot) == 0) return slot;
    }
    return {};
  }

  // Whether one linear parameter scales the terms of both slots, or none scales either.
  [[nodiscard]] bool share_a_term(std::size_t one, std::size_t other) const {
    bool either = false;
    for (std::size_t slot = 0; slot < model_.free_count; ++slot) {
      if (model_.linear[slot] == 0) continue;
      const Slots shape = free_in(model_.folded[slot]);
      const auto count = std::ranges::count(shape, one) + std::ranges::count(shape, other);
      if (count == 2) return true;
      either |= count > 0;
    }
    return !either;
  }

  // Whether the change that exchanging two nodes makes lies in the span of the Jacobian, as it does
  // if other heights can undo it. By Gram and Schmidt's method, applied twice.
  [[nodiscard]] bool can_be_undone(NodeId one, NodeId other) const {
    constexpr double rounding = 1e-10;
    const std::size_t rows = model_.free_count + 4;
    const NodeId last = std::ranges::max(model_.folded);
    const std::pair<NodeId, double> exchanged[] = {{one, value(other, slots_)},
                                                   {other, value(one, slots_)}};
    std::vector columns(model_.folded.size(), std::vector<double>(rows));
    for (std::size_t row = 0; row < rows; ++row) {
      const std::vector<double> values = row_values(last, slots_, row);
      for (std::size_t k = 0; k < columns.size(); ++k) columns[k][row] = values[model_.folded[k]];
      columns.back()[row] -= row_values(last, slots_, row, exchanged)[model_.folded.back()];
    }
    const double limit = rounding * (linalg::norm(columns.back()) + linalg::norm(columns[0]));
    for (std::size_t k = 0; k < columns.size(); ++k) {
      for (std::size_t n = 0; n < 2 * k; ++n) {
        const std::vector<double>& earlier = columns[n % k];
        const double squared = linalg::dot(earlier, earlier);
        const double share = squared > 0 ? linalg::dot(earlier, columns[k]) / squared : 0;
        for (std::size_t row = 0; row < rows; ++row) columns[k][row] -= share * earlier[row];
      }
    }
    // Where the model is not finite here, each fit must find out.
    return !(linalg::norm(columns.back()) > limit);
  }

  void try_rates(const Rate& first, const Rate& second) {
    const std::optional<std::size_t> one = slot_setting(first.node, second.node);
    const std::optional<std::size_t> other = slot_setting(second.node, first.node);
    const auto is_known = [&](const Exchange& known) {
      return std::minmax(known.first, known.second) == std::minmax(first.node, second.node);
    };
    if (!one || !other || std::ranges::any_of(found_, is_known) || !share_a_term(*one, *other) ||
        !can_be_undone(first.node, second.node))
      return;
    const Node& user = graph_[first.user];
    found_.push_back({.first = first.node,
                      .second = second.node,
                      .first_slot = *one,
                      .second_slot = *other,
                      .are_divisors = user.op == Op::divide && user.in[1] == first.node});
  }

  const PreparedModel& model_;
  const Graph& graph_;
  /// By node; 0 for one that the curve does not use.
  std::vector<unsigned> places_;
  std::vector<double> slots_;
  std::vector<Rate> rates_;
  std::vector<Exchange> found_;
};

}  // namespace

std::vector<Exchange> find_exchanges(const PreparedModel& model) {
  if (model.dynamics) return model.dynamics->exchanges;
  // The work grows as the cube of the parameters, times the nodes.
  constexpr std::size_t most_parameters = 16;
  constexpr NodeId most_curve_nodes = 1000;
  if (model.callback || model.free_count < 2 || model.free_count > most_parameters ||
      model.curve > most_curve_nodes)
    return {};
  return ExchangeFinder(model).find();
}

double value_at(const Graph& graph, NodeId node, std::span<const double> slots) {
  if (graph[node].op == Op::parameter) return slots[graph[node].index];
  std::vector<double> values(node + 1);
  for (const NodeId id : reachable(graph, {&node, 1})) {
    const Node& part = graph[id];
    values[id] = part.op == Op::parameter ? slots[part.index]
                 : is_leaf(part.op)       ? part.value
                                          : value_from(part, values);
  }
  return values[node];
}

}  // namespace talweg
