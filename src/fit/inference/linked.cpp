// Linking the values of particular groups to shared parameters, and refitting.
#include "fit/inference/linked.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "expr/analysis.hpp"
#include "problem/binding/group_names.hpp"
#include "problem/curve/residuals.hpp"

namespace talweg {
namespace {

// Each link widens the factor of every block.
constexpr std::size_t most_links = 200;

const PreparedModel& widest_model(const PooledFit& fit) {
  const auto slots = [](const FitProblem& block) { return block.slots.size(); };
  return *std::ranges::max_element(fit.blocks, {}, slots)->prepared;
}

double norm_of_column(const FitProblem& block, std::span<const double> point, std::size_t slot) {
  const std::unique_ptr<squares::Residuals> residuals = make_residuals(block);
  const std::unique_ptr<squares::LinearModel> model = residuals->make_model(point.size());
  model->evaluate(point, Fold::edges);
  const double square = model->diagonal(static_cast<int>(slot));
  return square > 0 ? std::sqrt(square) : 1;
}

// An equation such as b == 0 is met at once, by equal bounds. On a gradual way there, the
// parameters that it deprives of their effect would run off.
void pin_plain_equations(const Graph& graph, const Conditions& conditions,
                         std::span<FitProblem> blocks) {
  const std::size_t width = blocks[0].lower.size();
  for (std::size_t k = 0; k < conditions.relations.size(); ++k) {
    const Relation& relation = conditions.relations[k];
    const std::vector<std::size_t> read =
        leaves_used(graph, {&relation.difference, 1}, Op::parameter);
    if (relation.limits.lower != relation.limits.upper || read.size() != 1 || read[0] >= width ||
        linear_parameters(graph, relation.difference, width)[read[0]] == 0)
      continue;
    const std::size_t slot = read[0];
    const Expansion at_zero = conditions.at(blocks[0].slots_at(std::vector<double>(width)));
    const double value = -at_zero.values[k] / at_zero.slopes[k * width + slot] + 0.0;
    for (FitProblem& block : blocks) {
      if (value >= block.lower[slot] && value <= block.upper[slot])
        block.lower[slot] = block.upper[slot] = value;
    }
  }
}

}  // namespace

// Until their number is known, the links follow every slot of the model.
LinkedFit::LinkedFit(const PooledFit& fit, const FitOptions& options,
                     std::span<const std::string> names)
    : fit_(fit), model_(widest_model(fit)) {
  options_.subject_to = options.subject_to;
  options_.penalty = options.penalty;
  options_.search = options.search;
  const auto space = std::make_shared<PreparedModel>();
  space->graph = model_.graph;
  space->noise = model_.noise;
  space->parameters = model_.parameters;
  const auto declare = [&](std::span<const std::string> spellings) {
    for (const std::string& spelt : spellings) {
      if (space->find(spelt) != nullptr) continue;
      const NodeId node = value_in_group(spelt, *space);
      space->parameters.push_back({.name = spelt, .role = Role::derived, .node = node});
    }
  };
  const Data no_data;
  for (const auto& [name, written] : options.derive) {
    const GroupFormula formula(written);
    declare(formula.names);
    Binder binder(space->graph, no_data);
    const Definition quoted = {name, formula.text};
    append_derived(binder, {}, {&quoted, 1}, space->parameters);
  }
  declare(names);
  make_room_for_links(*space);
  widen_blocks(space);
  quantities_.emplace(*space, std::span<const Definition>());
}

// Of groups that were fitted apart, some may be centred and others not. Those others get the
// references that change nothing.
std::vector<double> LinkedFit::slots_of_block(std::size_t block) const {
  std::vector<double> slots = fit_.blocks[block].slots;
  if (fit_.blocks[block].prepared->reference_count == model_.reference_count) return slots;
  for (const Abscissa& abscissa : model_.abscissas)
    slots.insert(slots.end() - 1, abscissa.must_be_positive ? 1 : 0);
  return slots;
}

NodeId LinkedFit::value_in_group(const std::string& spelt, PreparedModel& space) {
  const GroupName parts = as_group_name(spelt).value_or(GroupName{spelt, ""});
  const Parameter* quantity = space.find(parts.name);
  if (quantity == nullptr) {
    std::vector<std::string> known(space.parameters.size());
    std::ranges::transform(space.parameters, known.begin(), &Parameter::name);
    fail("{} names no value of the fit, whose values are {}{}", spelt, list_in_words(known),
         suggestion(parts.name, known));
  }
  const auto block = static_cast<std::size_t>(
      std::ranges::find(fit_.parts, parts.group, &FitResult::group) - fit_.parts.begin());
  const std::vector<double> slots = slots_of_block(block);
  Graph& graph = space.graph;
  return substitute(graph, {&quantity->node, 1}, [&](NodeId id, const Node& leaf) {
    const auto slot = static_cast<std::size_t>(leaf.index);
    if (leaf.op != Op::parameter || slot >= slots.size() || fit_.blocks.size() == 1) return id;
    if (slot >= model_.free_count) return graph.constant(slots[slot]);
    if (fit_.shared[slot] != 0) return id;
    const auto is_this = [&](const auto& link) { return link.block == block && link.slot == slot; };
    const auto link =
        static_cast<std::size_t>(std::ranges::find_if(links_, is_this) - links_.begin());
    if (link == most_links) fail("formulas may read at most {} values of groups", most_links);
    if (link == links_.size()) links_.push_back({block, slot});
    return graph.parameter(slots.size() + link);
  })[0];
}

// The links become the last of the free slots.
void LinkedFit::make_room_for_links(PreparedModel& space) const {
  const std::size_t width = model_.free_count;
  std::vector<NodeId> places;
  const std::size_t slot_count = slots_of_block(0).size();
  places.reserve(slot_count + links_.size());
  for (std::size_t slot = 0; slot < slot_count; ++slot)
    places.push_back(space.graph.parameter(slot < width ? slot : slot + links_.size()));
  for (std::size_t link = 0; link < links_.size(); ++link)
    places.push_back(space.graph.parameter(width + link));
  for (Parameter& quantity : space.parameters) {
    quantity.node = with_parameters(space.graph, {&quantity.node, 1}, places)[0];
    quantity.exponent = Graph::zero;
  }
  space.free_count = width + links_.size();
  space.slot_count = model_.slot_count + links_.size();
  space.linear.resize(space.free_count);
}

void LinkedFit::widen_blocks(const std::shared_ptr<const PreparedModel>& space) {
  const JointProblem narrow = fit_.joint();
  shared_ = fit_.shared;
  shared_.resize(space->free_count, 1);
  for (Coupling::Link& link : links_) {
    link.norm = norm_of_column(fit_.blocks[link.block],
                               narrow.layout.part_of(fit_.solution.point, link.block), link.slot);
  }
  wide_blocks_ = narrow.map([&](std::size_t k) {
    FitProblem wide = view_of(fit_.blocks[k]);
    wide.prepared = space;
    wide.slots = slots_of_block(k);
    wide.slots.insert(wide.slots.begin() + std::ssize(wide.lower), links_.size(), unknown);
    // The blocks' costs may be weighted, and then this is not their scale.
    if (!fit_.own_scatter.empty()) wide.data_squared = 0;
    for (const Coupling::Link& link : links_) {
      wide.lower.push_back(fit_.blocks[link.block].lower[link.slot]);
      wide.upper.push_back(fit_.blocks[link.block].upper[link.slot]);
    }
    return wide;
  });
}

// A joint point starts with the whole point of its first block.
std::vector<double> LinkedFit::widened(std::span<const double> point) const {
  const squares::Layout layout = fit_.joint().layout;
  std::vector<double> wide(point.begin(), point.end());
  auto next = wide.begin() + static_cast<std::ptrdiff_t>(layout.width());
  for (const Coupling::Link& link : links_)
    next = wide.insert(next, point[layout.place(link.block, link.slot)]) + 1;
  return wide;
}

std::vector<double> LinkedFit::own_point(std::span<const double> wide, std::size_t block) const {
  std::vector<double> point = joint().layout.part_of(wide, block);
  point.resize(model_.free_count);
  return point;
}

squares::Solution LinkedFit::solve(std::span<const std::string> equations,
                                   std::span<const double> start, std::span<const double> weights) {
  FitOptions options = options_;
  options.subject_to.insert(options.subject_to.end(), equations.begin(), equations.end());
  if (fit_.blocks.size() == 1) {
    squares::Solution from = fit_.solution;
    from.point.assign(start.begin(), start.end());
    const JointProblem single = fit_.joint();
    return Restrictions(single, *quantities_, options).impose(single, from).solution;
  }
  const Conditions conditions(*quantities_, options, shared_, wide_blocks_.size());
  std::vector<FitProblem> views =
      joint().map([&](std::size_t k) { return view_of(wide_blocks_[k]); });
  pin_plain_equations(quantities_->graph, conditions, views);
  const JointProblem wide = joint().on(views);
  return solve_by_multipliers(wide, conditions, wide.inside_bounds(start), options,
                              coupling(weights))
      .solution;
}

}  // namespace talweg
