// Values for parameters, from the roles that the graph gives them.
//
// A function such as exp or tanh does something interesting only where its argument is near 1, and
// a sum only where its terms are of like size. Such targets are passed down the graph. Where one
// meets a uniform node beside values from the data, that node must be a position, a scale or a
// frequency of those values: one is drawn, and the node is inverted to give its parameter. No units
// are assumed. The chances and ranges of the draws are those that do best on bench/starts.py.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "eval/evaluator.hpp"
#include "expr/operations.hpp"
#include "start/assignment.hpp"
#include "start/proposer.hpp"

namespace talweg::start {
namespace {

constexpr double full_turn = 2 * std::numbers::pi;

/// What a value is used for.
enum class Use {
  /// It scales the model.
  height,
  /// It divides the model.
  divisor,
  /// An argument that may pass through zero.
  argument,
  /// An argument that should not: a divisor, or under a root or logarithm.
  apart,
  angle,
  /// A factor of an angle. It is often nearly constant, as a refractive index is.
  rate,
};

/// How much of a value is in proportion to the linear parameters, which will then set its size.
enum class Linearity : char { none, part, whole };

struct Target {
  Use use = Use::height;
  /// The size that the value should reach somewhere in the data; NaN if any will do.
  double size = unknown;
  /// The value that an added term should bring it to.
  double level = 0;

  [[nodiscard]] bool is_apart() const { return use == Use::apart || use == Use::divisor; }
  [[nodiscard]] Target over(double factor) const {
    return {use, size / std::abs(factor), level / factor};
  }
};

struct Extremes {
  double least = infinity;
  double most = -infinity;
  /// The least magnitude but zero, and the greatest.
  double smallest = infinity;
  double largest = 0;

  explicit Extremes(const Assignment::Values& values) {
    for (const double value : values) {
      if (!std::isfinite(value)) continue;
      least = std::min(least, value);
      most = std::max(most, value);
      if (value != 0) smallest = std::min(smallest, std::abs(value));
      largest = std::max(largest, std::abs(value));
    }
  }
  [[nodiscard]] double range() const { return most - least; }
};

bool is_wave(Op op) { return op == Op::sin || op == Op::cos || op == Op::tan; }

class RoleProposer final : public Proposer {
 public:
  RoleProposer(const FitProblem& sample, std::span<const NodeId> order, Random& random,
               bool seeks_poles)
      : sample_(sample),
        graph_(sample.prepared->graph),
        scratch_(graph_),
        random_(random),
        seeks_poles_(seeks_poles),
        assignment_(sample, order, random),
        linearity_(graph_.size()),
        mentions_(sample.slots.size()),
        uses_(sample.prepared->curve + 1) {
    for (const NodeId id : order) classify(id);
    const auto [least, most] = std::ranges::minmax(sample.response());
    heights_ = {std::max(-least, most), most > least ? most - least : std::abs(most)};
  }

  void propose(std::span<double> point, Features& features) override {
    features_ = &features;
    assignment_.reset(point);
    assignment_.choose_spots(features);
    common_share_ = chance(0.5) ? random_.uniform() : unknown;
    choose_all();
    // A parameter that was set by only one of its roles may be better placed now that the others
    // are known.
    const bool revises = chance(0.5);
    for (std::size_t i = 0; i < point.size(); ++i) {
      if (!std::isnan(point[i])) continue;
      if (revises && mentions_[i] > 1) {
        assignment_.reopen(i);
        choose_all();
      }
      if (std::isnan(assignment_.slots()[i])) assignment_.guess(i);
      point[i] = assignment_.slots()[i];
    }
  }

  double swept_angle(std::span<const double> point) override {
    double most = 0;
    assignment_.reset(point);
    for (const NodeId angle : angles_)
      most = std::max(most, Extremes(assignment_.values(angle)).range());
    return most;
  }

 private:
  struct Uses {
    unsigned char visits = 0;
    unsigned char positions = 0;
  };

  void classify(NodeId id) {
    const Node& node = graph_[id];
    const std::span<const char> linear = sample_.prepared->linear;
    if (node.op == Op::parameter && node.index < std::ssize(linear) && linear[node.index] != 0)
      linearity_[id] = Linearity::whole;
    for (const NodeId operand : node.operands()) {
      linearity_[id] = std::max(linearity_[id], linearity_[operand]);
      if (graph_[operand].op == Op::parameter) ++mentions_[graph_[operand].index];
    }
    if ((node.op == Op::add || node.op == Op::subtract) &&
        linearity_[node.in[0]] != linearity_[node.in[1]])
      linearity_[id] = Linearity::part;
    if (is_wave(node.op) && node.per_row()) angles_.push_back(node.in[0]);
  }

  bool chance(double probability) { return random_.uniform() < probability; }
  double draw_between(double least, double most) { return log_uniform(least, most, random_); }
  [[nodiscard]] bool is_open(NodeId id) const { return assignment_.is_open(id); }

  // Of two operands, the one to choose first is closed; or else varies by row; or else has a size
  // of its own. The other then takes up the size.
  bool goes_first(NodeId one, NodeId other, double chance_in_tie) {
    const auto rank = [&](NodeId id) {
      if (!is_open(id)) return 0;
      if (!graph_[id].per_row()) return 3;
      return assignment_.is_scalable(id) && linearity_[id] != Linearity::whole ? 2 : 1;
    };
    return rank(one) == rank(other) ? chance(chance_in_tie) : rank(one) < rank(other);
  }

  void choose_all() {
    std::ranges::fill(uses_, Uses());
    choose(sample_.prepared->curve, {Use::height, heights_[random_.below(2)]});
  }

  // A scale on which the values vary: between their least and greatest size, or a part of their
  // range.
  double draw_scale(const Assignment::Values& values, Use use) {
    const Extremes found(values);
    if (!(found.range() > 0)) return found.largest;
    if (use == Use::height) return found.largest * draw_between(0.3, 3);
    if (use == Use::divisor) return found.smallest * draw_between(0.3, 3);
    const double share = std::isnan(common_share_) ? random_.uniform() : common_share_;
    if (chance(found.smallest > 0.2 * found.range() ? 0.6 : 0.2))
      return 0.02 * found.range() * std::pow(100, share);
    const double least = std::max(0.7 * found.smallest, 1e-12 * found.largest);
    return least * std::pow(3 * found.largest / least, share);
  }

  // Chooses the open parameters of any node. Those that the target says nothing about stay open.
  void choose(NodeId id, Target target) {
    constexpr int most_visits = 3;
    if (!is_open(id) || uses_[id].visits == most_visits) return;
    ++uses_[id].visits;
    const Node& node = graph_[id];
    const auto [a, b, c] = node.in;
    if (!node.per_row() && node.op != Op::sum) {
      if (linearity_[id] == Linearity::none)
        assignment_.solve(id, target.size * draw_between(0.5, 2), true);
      return;
    }
    switch (node.op) {
      case Op::negate:
        return choose(a, target.over(-1));
      case Op::add:
      case Op::subtract:
        return choose_sum(a, b, node.op == Op::add ? 1 : -1, target);
      case Op::less:
      case Op::at_most:
      case Op::min:
      case Op::max:
      case Op::atan2:
        return choose_sum(a, b, -1, {Use::argument, selects(node.op) ? target.size : unknown});
      case Op::multiply:
      case Op::divide:
      case Op::convolve:
        return choose_product(node, target);
      case Op::square:
        return choose(a, {Use::argument, std::sqrt(target.size)});
      case Op::abs:
        return choose(a,
                      {target.is_apart() && chance(0.5) ? Use::apart : Use::argument, target.size});
      case Op::sqrt:
      case Op::norm:
        return choose(a, {Use::apart, target.size * target.size});
      case Op::pow:
        return choose_power(a, b, target);
      case Op::exp:
        return choose(a, {Use::argument, 1, target.size > 0 ? std::log(target.size) : 0});
      case Op::log:
      case Op::log1p:
      case Op::log2:
      case Op::log10:
      case Op::lgamma:
        return choose(a, {Use::apart, 1});
      case Op::where:
        choose(a, {Use::argument});
        choose(b, target);
        return choose(c, target);
      case Op::sum:
      case Op::cumsum:
        return choose(a, target.over(static_cast<double>(sample_.rows.count)));
      case Op::interp:
      case Op::interp_slope:
        choose_lookup(is_open(a) ? a : b, is_open(a) ? b : a);
        return choose(c, target);
      default:
        for (const NodeId operand : node.operands())
          choose(operand, {is_wave(node.op) ? Use::angle : Use::argument, 1});
    }
  }

  // The value is a + sign·b.
  void choose_sum(NodeId a, NodeId b, double sign, Target target) {
    if (std::max(linearity_[a], linearity_[b]) != Linearity::none) {
      choose(a, target);
      return choose(b, target.over(sign));
    }
    if (goes_first(b, a, 0.2)) return choose_beside(b, a, sign, target.over(sign));
    choose_beside(a, b, sign, target);
  }

  // The anchor is chosen first, and the other term of the sum then to suit its values.
  void choose_beside(NodeId anchor, NodeId other, double sign, Target target) {
    choose(anchor, target);
    if (!is_open(other)) return;
    const Assignment::Values& known = assignment_.values(anchor);
    if (!graph_[other].per_row())
      return assignment_.solve(other, sign * draw_offset(anchor, target));
    if (!graph_[anchor].per_row() && places_by_ratio(graph_[other], -sign * known[0], target))
      return;
    if (target.use == Use::angle) return choose(other, target.over(sign));
    if (target.use == Use::rate && !graph_[anchor].per_row() && chance(0.7))
      return choose(other, {Use::height, std::abs(known[0]) * draw_between(1e-3, 0.1)});
    const Use use = target.is_apart() ? Use::apart : target.use;
    const double size = draw_scale(known, use);
    choose(other, {use, size > 0 ? size : target.size});
  }

  // In x/f - 1, f is a position. Where x lies far from zero, no draw of a scale would come near it.
  bool places_by_ratio(const Node& node, double level, Target target) {
    if (node.op != Op::multiply && node.op != Op::divide) return false;
    const bool swapped = !graph_[node.in[0]].per_row();
    const NodeId varying = node.in[swapped ? 1 : 0];
    const NodeId uniform = node.in[swapped ? 0 : 1];
    if (graph_[uniform].per_row() || is_open(varying)) return false;
    const Extremes found(assignment_.values(varying));
    if (!(found.smallest > found.range()) || chance(0.3)) return false;
    const double place = -draw_offset(varying, {target.use});
    assignment_.solve(uniform, node.op == Op::multiply ? level / place
                               : swapped               ? level * place
                                                       : place / level);
    return true;
  }

  // A number to add to values from the data: a phase, a position among them, or one outside them.
  double draw_offset(NodeId anchor, Target target) {
    const Assignment::Values& known = assignment_.values(anchor);
    const Extremes found(known);
    if (target.use == Use::angle && target.size > 0)
      return random_.uniform(-0.5, 0.5) * full_turn * target.size;
    const bool inside =
        seeks_poles_ ? chance(0.85)
                     : !graph_[anchor].sum_of_squares && chance(target.is_apart() ? 0.1 : 0.85);
    if (inside || target.level != 0) {
      // In x - m - h or abs(x - m) - h, m has taken the first spot, midway to its neighbour.
      const bool taken = graph_[anchor].has_parameter &&
                         std::abs(std::abs(known[0] / known[Assignment::neighbour]) - 1) < 1e-3;
      const std::size_t spot = (uses_[anchor].positions++ + (taken ? 1 : 0)) % Assignment::spots;
      return target.level -
             (spot == 0 ? (known[0] + known[Assignment::neighbour]) / 2 : known[spot]);
    }
    if (graph_[anchor].sum_of_squares || (found.least >= 0 && chance(0.6)))
      return draw_scale(known, Use::apart);
    const double margin = found.range() * draw_between(0.01, 3);
    return chance(target.is_apart() ? 0.75 : 0.5) ? margin - found.least : -margin - found.most;
  }

  void choose_product(const Node& node, Target target) {
    const bool divides = node.op == Op::divide;
    if (std::max(linearity_[node.in[0]], linearity_[node.in[1]]) == Linearity::whole)
      target = {target.use};
    const bool swapped = goes_first(node.in[1], node.in[0], divides ? 0.8 : 0.5);
    const NodeId first = node.in[swapped ? 1 : 0];
    const NodeId last = node.in[swapped ? 0 : 1];
    const bool first_divides = divides && swapped;
    const bool last_divides = divides && !swapped;
    const Use plain = target.use == Use::angle ? Use::rate : target.use;
    const bool first_is_rate = target.use == Use::rate && is_open(first);
    choose(first, {first_divides ? Use::apart : plain});
    if (!is_open(last)) return;
    if (std::isnan(target.size)) return choose(last, {last_divides ? Use::apart : plain});

    Assignment::Values known = assignment_.values(first);
    for (double& value : known) value = first_divides ? 1 / value : value;
    Target rest = target.over(known[0]);
    if (first_is_rate && !graph_[last].per_row())
      return assignment_.solve(last, last_divides ? 1 / rest.size : rest.size);
    if (graph_[first].per_row()) {
      const double scale = target.use == Use::angle ? draw_radian(first, first_divides, known)
                                                    : draw_scale(known, target.use);
      rest = {plain, target.size / scale};
      if (target.use == Use::angle && !graph_[last].per_row())
        return assignment_.solve(last, last_divides ? 1 / rest.size : rest.size, chance(0.3));
    }
    const Use under = plain == Use::height ? Use::divisor : Use::apart;
    choose(last, last_divides ? Target{under, 1 / rest.size} : rest);
  }

  // The change in some values that is to turn a wave through one radian.
  double draw_radian(NodeId id, bool inverted, const Assignment::Values& known) {
    const auto times = [&] {
      const NodeId root = inverted ? scratch_.make(Op::divide, Graph::one, id) : id;
      return evaluate_rows(scratch_, root, assignment_.slots(), sample_.rows.columns,
                           sample_.rows.count);
    };
    // A periodogram holds for later draws only while the values keep their spacing.
    const bool steady = !graph_[id].has_parameter || chance(0.5);
    const double cycles = graph_[id].extent == data_rows && steady
                              ? features_->draw_cycles(id, times, random_)
                              : draw_between(0.2, 30);
    return Extremes(known).range() / (full_turn * cycles);
  }

  void choose_power(NodeId base, NodeId exponent, Target target) {
    if (graph_[exponent].per_row()) {
      const bool has_base = !is_open(base) && !graph_[base].per_row();
      const double unit = has_base ? std::log(assignment_.values(base)[0]) : 1;
      if (!graph_[base].per_row() && !is_open(exponent)) {
        const double growth = 1 / draw_scale(assignment_.values(exponent), Use::argument);
        return assignment_.solve(base, std::exp(chance(0.5) ? growth : -growth));
      }
      choose(exponent, Target{Use::argument, 1}.over(unit));
      return choose(base, {Use::apart, 1});
    }
    assignment_.solve(exponent, assignment_.draw_exponent());
    const double power = assignment_.values(exponent)[0];
    const bool whole = graph_.is_constant(exponent) && power > 0 && power == std::floor(power);
    choose(base, {whole ? Use::argument : Use::apart, std::pow(target.size, 1 / power)});
  }

  // The place at which a table is read should cover about the table's own range.
  void choose_lookup(NodeId place, NodeId table) {
    const Node& node = graph_[place];
    const bool adds = node.op == Op::add || node.op == Op::subtract;
    if (!is_open(place) || (!adds && node.op != Op::multiply && node.op != Op::divide))
      return choose(place, {Use::argument});
    const bool swapped = !graph_[node.in[0]].per_row();
    const NodeId varying = node.in[swapped ? 1 : 0];
    const NodeId uniform = node.in[swapped ? 0 : 1];
    if (graph_[uniform].per_row()) return choose(place, {Use::argument});
    choose_lookup(varying, table);
    const Extremes wanted(assignment_.values(table));
    const Extremes found(assignment_.values(varying));
    if (adds) {
      const double apart = (wanted.least + wanted.most - found.least - found.most) / 2;
      const double shift = (chance(0.5) ? apart : 0) +
                           wanted.range() * draw_between(1e-3, 0.5) * (chance(0.5) ? 1 : -1);
      return assignment_.solve(uniform, node.op == Op::add || swapped ? shift : -shift);
    }
    const double stretch = (chance(0.5) ? wanted.range() / found.range() : 1) *
                           std::exp(random_.normal() * draw_between(0.01, 1));
    assignment_.solve(uniform, node.op == Op::multiply ? stretch : 1 / stretch);
  }

  const FitProblem& sample_;
  const Graph& graph_;
  Graph scratch_;
  Random& random_;
  bool seeks_poles_;
  Assignment assignment_;
  /// By node.
  std::vector<Linearity> linearity_;
  /// By parameter: how many nodes read it.
  std::vector<int> mentions_;
  std::vector<NodeId> angles_;
  /// The size of the data, and their range.
  std::array<double, 2> heights_ = {};

  // For the draw in progress.
  Features* features_ = nullptr;
  std::vector<Uses> uses_;
  /// Unless NaN, every scale lies at this place in its range, as those of x and x² should.
  double common_share_ = unknown;
};

}  // namespace

std::unique_ptr<Proposer> make_proposer(const FitProblem& sample, Random& random,
                                        bool seeks_poles) {
  // Roles are read by recursion, and a graph deeper than this is an unrolled loop that shows none.
  constexpr int deepest = 1000;
  const PreparedModel& model = *sample.prepared;
  if (model.callback) return make_blind_proposer(sample, random);
  const std::vector<NodeId> order = reachable(model.graph, {&model.curve, 1});
  std::vector<int> depth(model.graph.size());
  for (const NodeId id : order) {
    for (const NodeId operand : model.graph[id].operands())
      depth[id] = std::max(depth[id], depth[operand] + 1);
  }
  if (depth[model.curve] > deepest) return make_blind_proposer(sample, random);
  return std::make_unique<RoleProposer>(sample, order, random, seeks_poles);
}

}  // namespace talweg::start
