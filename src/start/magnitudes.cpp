// Plausible sizes for the parameters of differential equations.
#include "start/magnitudes.hpp"

#include <algorithm>
#include <cmath>

#include "core/order.hpp"
#include "expr/analysis.hpp"
#include "expr/operations.hpp"
#include "linalg/dense.hpp"
#include "problem/curve/responses.hpp"
#include "problem/curve/split.hpp"
#include "start/proposer.hpp"

namespace talweg::start {

// The equations of one draw. The unknowns are the logarithms of the sizes of the free parameters
// and then of the states.
class Magnitudes::Balance {
 public:
  // The coefficients of the unknowns, and then a constant. Empty for a value of zero.
  using Size = std::vector<double>;

  /// `slots` are NaN where they are unknown.
  Balance(const Magnitudes& model, std::span<const double> slots, double spread, Random& random)
      : model_(model),
        graph_(model.graph_),
        slots_(slots),
        spread_(spread),
        random_(random),
        count_(model.roles_.size() + model.equations_.states.size()),
        normal_(count_, count_),
        right_(count_),
        sizes_(graph_.size()) {
    for (const NodeId id : model.order_) sizes_[id] = size_of(id);
  }

  std::vector<double> solve() {
    // The weights of the equations. The last only settles what no other does.
    constexpr double measured = 10;
    constexpr double initial = 0.3;
    constexpr double faint = 1e-4;
    const ode::Equations& equations = model_.equations_;
    for (const Observation& each : model_.observations_)
      equate(sizes_[each.node], known(each.largest), measured, 0);
    // The quickest process is seldom quicker than a few rows.
    const double rates = std::log(std::max(model_.duration_ / model_.finest_ / 2, 2.0));
    const double quickness = random_.uniform() * random_.uniform(0.5, 1) * rates + 0.5;
    for (std::size_t i = 0; i < equations.states.size(); ++i) {
      const Size state = sizes_[equations.states[i]] = unknown_at(model_.roles_.size() + i);
      equate(sizes_[equations.initial[i]], state, initial, spread_);
      Size change = state;
      change.back() += quickness - std::log(model_.duration_);
      for (const NodeId term : terms_of(equations.slopes[i]))
        equate(sizes_[term], change, 1, spread_);
    }
    equate(sizes_[equations.initial_time], known(model_.finest_), initial, spread_);
    for (std::size_t k = 0; k < count_; ++k) normal_(k, k) += faint;
    if (linalg::factor_cholesky(normal_, 0)) {
      linalg::solve_lower(normal_, right_);
      linalg::solve_upper(normal_, right_);
    }
    return std::move(right_);
  }

 private:
  [[nodiscard]] Size known(double value) const {
    if (!(std::abs(value) > 0 && std::isfinite(value))) return {};
    Size size(count_ + 1);
    size.back() = std::log(std::abs(value));
    return size;
  }

  [[nodiscard]] Size unknown_at(std::size_t k) const {
    Size size(count_ + 1);
    size[k] = 1;
    return size;
  }

  static Size combined(double p, Size a, double q = 0, const Size& b = {}) {
    if (q != 0 && b.empty()) return {};
    for (std::size_t k = 0; k < a.size(); ++k) a[k] = p * a[k] + (q != 0 ? q * b[k] : 0);
    return a;
  }

  void equate(const Size& a, const Size& b, double weight, double error) {
    const Size difference = combined(1, a, -1, b);
    if (difference.empty()) return;
    const linalg::In row = linalg::In(difference).first(count_);
    normal_.add_outer(weight, row, row);
    linalg::move_along(right_, weight * (error * random_.normal() - difference.back()), row,
                       right_);
  }

  Size alike(const Size& a, const Size& b) {
    equate(a, b, 0.5, spread_);
    return a.empty() ? b : b.empty() ? a : combined(0.5, a, 0.5, b);
  }

  [[nodiscard]] std::vector<NodeId> terms_of(NodeId root) const {
    constexpr std::size_t most_visits = 1000;
    std::vector<NodeId> pending = {root};
    std::vector<NodeId> terms;
    for (std::size_t k = 0; k < std::min(pending.size(), most_visits); ++k) {
      const Node& node = graph_[pending[k]];
      if (!is_sum(node)) terms.push_back(pending[k]);
      if (is_sum(node))
        pending.insert(pending.end(), node.operands().begin(), node.operands().end());
    }
    return terms;
  }

  static bool is_sum(const Node& node) {
    return node.op == Op::add || node.op == Op::subtract || node.op == Op::negate;
  }

  Size size_of_leaf(NodeId id) {
    const Node& node = graph_[id];
    const auto index = static_cast<std::size_t>(node.index);
    const ode::Equations& equations = model_.equations_;
    if (node.op == Op::parameter)
      return std::isnan(slots_[index]) ? unknown_at(index) : known(slots_[index]);
    if (node.op != Op::column) return known(node.value);
    if (const auto state = std::ranges::find(equations.states, id); state != equations.states.end())
      return unknown_at(model_.roles_.size() + (state - equations.states.begin()));
    const Rows& rows = model_.sample_.rows;
    // A time that is compared with a parameter may be any of the rows'.
    if (id == equations.time) {
      const double time = rows.columns[index][random_.below(rows.count)];
      return known(time != 0 ? time : model_.finest_);
    }
    return known(
        linalg::largest({rows.columns[index], node.extent > 0 ? node.extent : rows.count}));
  }

  Size size_of(NodeId id) {
    const Node& node = graph_[id];
    if (is_leaf(node.op)) return size_of_leaf(id);
    const Size& a = sizes_[node.in[0]];
    const Size& b = sizes_[node.in[1]];
    const Node& power = graph_[node.in[node.op == Op::pow ? 1 : 0]];
    if ((node.op == Op::exp || node.op == Op::pow) && power.op == Op::parameter &&
        std::isnan(slots_[power.index]) && model_.roles_[power.index] == Role::logarithm)
      return unknown_at(power.index);
    switch (node.op) {
      case Op::multiply:
        return combined(1, a, 1, b);
      case Op::divide:
        return combined(1, a, -1, b);
      case Op::negate:
      case Op::abs:
        return a;
      case Op::square:
        return combined(2, a);
      case Op::sqrt:
      case Op::norm:
        return combined(0.5, a);
      case Op::cbrt:
        return combined(1.0 / 3, a);
      case Op::add:
      case Op::subtract:
      case Op::min:
      case Op::max:
        return alike(a, b);
      case Op::where:
        return alike(b, sizes_[node.in[2]]);
      case Op::interp:
        return sizes_[node.in[2]];
      case Op::pow:
        if (!power.per_row()) return combined(value_at(graph_, node.in[1], slots_), a);
        equate(b, known(1), 1, spread_);
        return known(1);
      case Op::sin:
      case Op::cos:
        equate(a, known(10), 1, spread_);
        return known(1);
      case Op::log:
      case Op::log2:
      case Op::log10:
      case Op::sign:
      case Op::both:
      case Op::either:
        return known(1);
      default:
        equate(a, describe(node.op).arity > 1 ? b : known(1), 1, spread_ / 2);
        return known(1);
    }
  }

  const Magnitudes& model_;
  const Graph& graph_;
  std::span<const double> slots_;
  double spread_;
  Random& random_;
  std::size_t count_;
  linalg::Matrix normal_;
  std::vector<double> right_;
  std::vector<Size> sizes_;
};

Magnitudes::Magnitudes(const FitProblem& sample)
    : sample_(sample),
      equations_(sample.prepared->dynamics->equations),
      graph_(sample.prepared->graph),
      roles_(sample.lower.size()),
      bases_(roles_.size(), 1) {
  const std::span<const double> times = sample.rows.column(sample.prepared->predictors[0].column);
  const double origin = value_at(graph_, equations_.initial_time, sample.slots);
  const double duration = times.back() - std::fmin(origin, times.front());
  finest_ = duration_ = duration > 0 ? duration : 1;
  double before = origin;
  for (const double time : times) {
    if (time > before) finest_ = std::min(finest_, time - before);
    before = time;
  }
  // The closest two of many random times are much closer than most.
  const double median_gap = times[times.size() / 2] - times[times.size() / 4];
  finest_ =
      std::max(finest_, std::min(median_gap, duration_) / static_cast<double>(4 * times.size()));
  observe_responses();
  std::vector<NodeId> roots = equations_.slopes;
  roots.insert(roots.end(), equations_.initial.begin(), equations_.initial.end());
  roots.push_back(equations_.initial_time);
  for (const Observation& each : observations_) roots.push_back(each.node);
  order_ = reachable(graph_, roots);
  find_roles();
}

void Magnitudes::observe_responses() {
  const PreparedModel& model = *sample_.prepared;
  const std::size_t names = model.predictors.back().column;
  const bool several = !response_labels(model).empty();
  const std::vector<double> same(sample_.rows.count);
  const std::span<const double> codes = several ? sample_.rows.column(names) : same;
  for (const std::vector<std::size_t>& rows : rows_by_value(codes)) {
    NodeId node = substitute(graph_, {&model.dynamics->observed, 1}, [&](NodeId id, const Node&) {
      return several && id == graph_.column(names) ? graph_.constant(codes[rows[0]]) : id;
    })[0];
    std::vector<double> values = picked(sample_.response().data(), rows);
    if (const Op op = graph_[node].op; op == Op::log || op == Op::log10) {
      for (double& value : values) value = op == Op::log ? std::exp(value) : std::pow(10, value);
      node = graph_[node].in[0];
    }
    observations_.push_back({node, values[0], linalg::largest(values)});
    has_negative_values_ |= std::ranges::min(values) < -0.3 * observations_.back().largest;
  }
}

void Magnitudes::find_roles() {
  const auto give = [&](NodeId root, Role role) {
    for (const std::size_t slot : leaves_used(graph_, {&root, 1}, Op::parameter)) {
      if (slot < roles_.size()) roles_[slot] = role;
    }
  };
  const auto is_free = [&](NodeId id) {
    return graph_[id].op == Op::parameter &&
           static_cast<std::size_t>(graph_[id].index) < roles_.size();
  };
  for (std::size_t slot = 0; slot < roles_.size(); ++slot) {
    if (sample_.prepared->linear[slot] != 0) roles_[slot] = Role::level;
  }
  for (const NodeId initial : equations_.initial) {
    if (has_negative_values_ && is_free(initial)) give(initial, Role::level);
  }
  for (const NodeId id : order_) {
    const Node& node = graph_[id];
    const auto [a, b, unused] = node.in;
    if (node.op == Op::exp && is_free(a)) give(a, Role::logarithm);
    if (node.op == Op::pow && !graph_[b].per_row()) give(b, Role::exponent);
    if (node.op == Op::pow && graph_.is_constant(a) && is_free(b)) {
      give(b, Role::logarithm);
      bases_[graph_[b].index] = std::log(graph_[a].value);
    }
  }
}

DrawnPoint Magnitudes::draw(std::span<const double> given, double spread, bool any_sign,
                            Random& random) const {
  // A first measurement below this share of the largest may be only noise.
  constexpr double faintest = 0.02;
  std::vector<double> slots = sample_.slots_at(given);
  for (std::size_t k = 0; k < roles_.size(); ++k) {
    if (std::isnan(slots[k]) && roles_[k] == Role::exponent) slots[k] = log_uniform(0.8, 5, random);
  }
  for (const auto& [node, first, largest] : observations_) {
    const auto state = std::ranges::find(equations_.states, node);
    if (state == equations_.states.end()) continue;
    const Node& initial = graph_[equations_.initial[state - equations_.states.begin()]];
    if (initial.op != Op::parameter || !std::isnan(slots[initial.index])) continue;
    const bool is_seen = first > faintest * largest || roles_[initial.index] == Role::level;
    slots[initial.index] = is_seen ? first : faintest * largest * log_uniform(0.01, 1, random);
  }
  const std::vector<double> logarithms = Balance(*this, slots, spread, random).solve();

  DrawnPoint drawn = {{slots.begin(), slots.begin() + std::ssize(roles_)},
                      std::vector<double>(roles_.size())};
  for (std::size_t k = 0; k < roles_.size(); ++k) {
    double& value = drawn.point[k];
    const bool is_level = roles_[k] == Role::level;
    if (roles_[k] == Role::logarithm) {
      if (std::isnan(value)) value = logarithms[k] / bases_[k];
    } else if (std::isnan(value)) {
      const double chance_of_minus = is_level   ? (has_negative_values_ ? 0.4 : 0.1)
                                     : any_sign ? 0.25
                                                : 0;
      value = std::exp(logarithms[k]) * (random.uniform() < chance_of_minus ? -1 : 1);
    }
    value = kept_inside(value, sample_.lower[k], sample_.upper[k], random);
    if (roles_[k] == Role::logarithm) {
      drawn.units[k] = 1 / std::abs(bases_[k]);
    } else if (is_level || any_sign || value == 0) {
      drawn.units[k] = value != 0 ? std::abs(value) : 1;
    }
    // An initial value that lies near zero varies as widely as its state.
    for (std::size_t i = 0; is_level && i < equations_.initial.size(); ++i) {
      const Node& initial = graph_[equations_.initial[i]];
      if (initial.op == Op::parameter && static_cast<std::size_t>(initial.index) == k)
        drawn.units[k] = std::max(drawn.units[k], std::exp(logarithms[roles_.size() + i]) / 2);
    }
  }
  return drawn;
}

}  // namespace talweg::start
