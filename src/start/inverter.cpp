// Choosing parameters so that a uniform node, such as 2·s² or exp(k), takes a wanted value.
#include "start/inverter.hpp"

#include <cmath>
#include <numbers>

#include "start/proposer.hpp"

namespace talweg::start {

Inverter::Inverter(const FitProblem& sample, Probe& probe, Random& random)
    : sample_(sample),
      graph_(sample.prepared->graph),
      probe_(probe),
      random_(random),
      scalable_(graph_.size()) {
  for (const NodeId id : reachable(graph_, {&sample.prepared->curve, 1})) {
    const Node& node = graph_[id];
    const bool a = is_scalable(node.in[0]);
    const bool b = is_scalable(node.in[1]);
    const bool scalable = [&] {
      switch (node.op) {
        case Op::parameter:
          return node.index < std::ssize(sample.lower);
        case Op::multiply:
        case Op::divide:
        case Op::negate:
        case Op::square:
        case Op::sqrt:
        case Op::norm:
        case Op::abs:
          return a || b;
        case Op::add:
        case Op::subtract:
          return node.per_row() ? a && b : a || b;
        case Op::pow:
          return a || (b && !node.per_row());
        case Op::where:
          return b || is_scalable(node.in[2]);
        case Op::less:
        case Op::at_most:
        case Op::sign:
        case Op::sum:
          return false;
        default:
          return (a || b) && !node.per_row();
      }
    }();
    scalable_[id] = static_cast<char>(scalable);
  }
}

void Inverter::assign(std::size_t parameter, double value) {
  probe_.assign(parameter,
                kept_inside(value, sample_.lower[parameter], sample_.upper[parameter], random_));
}

void Inverter::guess(std::size_t parameter) {
  const double share = random_.uniform();

  const double length = probe_.range(random_) * log_between(0.01, 1, share);
  const double ratio = log_between(0.1, 10, share);
  // Zero is the one value that means the same in any units.
  const std::array guesses = {share, share, share, ratio, ratio, 0.0, length, 1 / length};
  assign(parameter, guesses[random_.below(guesses.size())]);
  guessed_.push_back(parameter);
}

const Probe::Values& Inverter::settled(NodeId id) {
  while (probe_.is_open(id)) guess(graph_[probe_.open_leaf(id)].index);
  return probe_.values(id);
}

// The value of one operand. If guessing its parameters would leave none to solve for in the other,
// the guesses serve only for this value.
double Inverter::value_beside(NodeId known, NodeId wanted) {
  const std::size_t earlier = guessed_.size();
  const double value = settled(known)[0];
  for (; guessed_.size() > earlier && !probe_.is_open(wanted); guessed_.pop_back())
    probe_.reopen(guessed_.back());
  return value;
}

double Inverter::with_usual_sign(double value) {
  return random_.uniform() < 0.7 ? std::abs(value) : -std::abs(value);
}

double Inverter::draw_exponent() { return with_usual_sign(log_between(0.3, 5, random_.uniform())); }

void Inverter::solve(NodeId id, double value, bool either_sign) {
  visits_left_ = 1000;
  invert(id, value, either_sign);
}

void Inverter::invert(NodeId id, double value, bool either_sign) {
  if (!is_scalable(id) || !probe_.is_open(id) || !std::isfinite(value) || --visits_left_ < 0)
    return;
  const Node& node = graph_[id];
  const auto [a, b, c] = node.in;
  switch (node.op) {
    case Op::parameter:
      return assign(node.index, either_sign ? with_usual_sign(value) : value);
    case Op::negate:
      return invert(a, -value, either_sign);
    case Op::add:
    case Op::subtract:
      return invert_sum(node, either_sign ? with_usual_sign(value) : value);
    case Op::multiply:
    case Op::divide:
    case Op::pow:
      return invert_product(node, value, either_sign);
    case Op::square:
      return invert(a, std::sqrt(std::abs(value)), false);
    case Op::abs:
      return invert(a, value, true);
    case Op::sqrt:
    case Op::norm:
      return invert(a, value * value, false);
    case Op::exp:
      return invert(a, std::log(std::abs(value)), false);
    case Op::log:
      return invert(a, std::exp(value), false);
    case Op::log10:
      return invert(a, std::pow(10, value), false);
    case Op::log2:
      return invert(a, std::exp2(value), false);
    case Op::sin:
    case Op::cos:
    case Op::tan:
      return invert(a, random_.uniform(-std::numbers::pi, std::numbers::pi), false);
    case Op::where:
      return invert(is_scalable(b) ? b : c, value, either_sign);
    default:
      // Of min and max, the second operand is most often a guard.
      return invert(is_scalable(a) ? a : b, value, either_sign);
  }
}

void Inverter::invert_sum(const Node& node, double value) {
  const double sign = node.op == Op::add ? 1 : -1;
  // One operand takes up the value: a bare parameter, if there is just one.
  const auto standing = [&](NodeId id) {
    return !probe_.is_open(id) || !is_scalable(id) ? 0 : graph_[id].op == Op::parameter ? 2 : 1;
  };
  const int lead = standing(node.in[0]) - standing(node.in[1]);
  const bool first = lead == 0 ? random_.uniform() < 0.5 : lead > 0;
  const NodeId main = node.in[first ? 0 : 1];
  const NodeId minor = node.in[first ? 1 : 0];
  invert(minor, value * log_between(1e-3, 1, std::sqrt(random_.uniform())), true);
  const double rest = value_beside(minor, main);
  invert(main, first ? value - sign * rest : sign * (value - rest), false);
}

void Inverter::invert_product(const Node& node, double value, bool either_sign) {
  const NodeId a = node.in[0];
  const NodeId b = node.in[1];
  if (!probe_.is_open(a) || !is_scalable(a)) {
    const double left = value_beside(a, b);
    if (node.op == Op::pow) return invert(b, std::log(std::abs(value)) / std::log(left), false);
    return invert(b, node.op == Op::multiply ? value / left : left / value, either_sign);
  }
  if (node.op == Op::pow) invert(b, draw_exponent(), false);
  const double right = value_beside(b, a);
  if (node.op == Op::pow) return invert(a, std::pow(std::abs(value), 1 / right), false);
  invert(a, node.op == Op::multiply ? value / right : value * right, either_sign);
}

}  // namespace talweg::start
