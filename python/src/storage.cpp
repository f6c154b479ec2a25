// The elements of a traced array, which its views share.
#include "storage.hpp"

#include <algorithm>
#include <map>

namespace talweg::python {
namespace {

// More single numbers than this in one array most likely come from a loop.
constexpr std::size_t most_separate_numbers = 64;

// The elements that one node supplies: its rows, and their places in the array.
struct Supply {
  RowList rows;
  RowList places;
};
using Supplies = std::map<NodeId, Supply>;

Supplies supplies_of(std::span<const Element> elements) {
  Supplies supplies;
  Supply* last = nullptr;
  for (std::size_t place = 0; place < elements.size(); ++place) {
    const auto [node, row] = elements[place];
    if (place == 0 || node != elements[place - 1].node) last = &supplies[node];
    last->rows.push_back(row);
    last->places.push_back(static_cast<std::int32_t>(place));
  }
  return supplies;
}

// Puts one node with rows in place of the uniform ones, if there is such a node.
void merge_numbers(Recording& recording, std::span<const Element> elements, Supplies& supplies) {
  const auto is_number = [&](const auto& supply) {
    return !recording.graph[supply.first].per_row();
  };
  const auto count = static_cast<std::size_t>(std::ranges::count_if(supplies, is_number));
  const bool one_for_each_row = count == supplies.size() && elements.size() == recording.rows;
  if (count <= 1 || (count <= most_separate_numbers && !one_for_each_row)) return;
  std::vector<NodeId> numbers;
  RowList places;
  for (std::size_t place = 0; place < elements.size(); ++place) {
    if (recording.graph[elements[place].node].per_row()) continue;
    numbers.push_back(elements[place].node);
    places.push_back(static_cast<std::int32_t>(place));
  }
  const std::optional<NodeId> merged = vectorized(recording, numbers);
  if (!merged) return;
  std::erase_if(supplies, is_number);
  Supply& supply = supplies[*merged];
  const bool has_rows = recording.graph[*merged].per_row();
  for (std::size_t k = 0; k < places.size(); ++k) {
    supply.rows.push_back(has_rows ? static_cast<std::int32_t>(k) : 0);
    supply.places.push_back(places[k]);
  }
}

}  // namespace

Storage::Storage(std::vector<Element> elements)
    : size_(elements.size()), elements_(std::move(elements)), stale_(size_ > 0) {}

Storage::Storage(const Graph& graph, Element first, std::size_t terms)
    : node_(first.node), size_(1), first_(first.row), terms_(graph[node_].per_row() ? terms : 0) {}

std::optional<std::pair<Element, std::size_t>> Storage::pending_sum() const {
  if (terms_ == 0) return {};
  return std::pair(Element{node_, first_}, terms_);
}

Element Storage::at(Recording& recording, std::int32_t place) {
  if (place == no_row) return {};
  if (static_cast<std::size_t>(place) >= size_) throw nb::index_error("index out of range");
  if (lists_elements()) return elements_[place];
  if (terms_ == 1) return {node_, first_};
  const NodeId node = whole(recording);
  return {node, recording.graph[node].per_row() ? place : 0};
}

std::vector<Element> Storage::at(Recording& recording, const RowList& places) {
  std::vector<Element> found(places.size());
  std::ranges::transform(places, found.begin(), [&](auto place) { return at(recording, place); });
  return found;
}

NodeId Storage::whole(Recording& recording) {
  if (terms_ > 0) assign(recording.sum(node_, first_, terms_));
  if (stale_) node_ = assemble(recording, elements_);
  stale_ = false;
  return node_;
}

NodeId Storage::read(Recording& recording, RowList places) {
  if (lists_elements()) return assemble(recording, at(recording, places));
  const NodeId node = whole(recording);
  if (!recording.graph[node].per_row()) {
    if (std::ranges::count(places, no_row) == 0) return node;
    for (std::int32_t& place : places) place = std::min(place, 0);
  }
  return recording.take(node, std::move(places));
}

void Storage::assign(NodeId node) {
  node_ = node;
  elements_ = {};
  stale_ = false;
  terms_ = 0;
}

void Storage::write(Recording& recording, const RowList& places, std::span<const Element> values) {
  if (places.empty()) return;
  if (!lists_elements()) elements_ = at(recording, list_rows(size_, std::identity()));
  for (std::size_t k = 0; k < places.size(); ++k)
    elements_.at(places[k]) = values[values.size() == 1 ? 0 : k];
  stale_ = true;
  terms_ = 0;
}

// As in `concatenate`, the scatters are summed apart, so that the compiler gives them one array.
NodeId assemble(Recording& recording, std::span<const Element> elements) {
  Graph& graph = recording.graph;
  Supplies supplies = supplies_of(elements);
  merge_numbers(recording, elements, supplies);
  supplies.erase(Graph::zero);
  std::array<NodeId, 2> totals = {Graph::zero, Graph::zero};
  for (auto& [node, supply] : supplies) {
    const std::size_t count = supply.rows.size();
    NodeId placed = recording.take(node, std::move(supply.rows));
    if (count < elements.size() || !std::ranges::is_sorted(supply.places))
      placed = scatter(graph, {placed, count}, std::move(supply.places), elements.size());
    NodeId& total = totals[graph[placed].op == Op::scatter ? 0 : 1];
    total = graph.make(Op::add, total, placed);
  }
  return graph.make(Op::add, totals[0], totals[1]);
}

}  // namespace talweg::python
