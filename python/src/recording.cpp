// One traced call of a Python function: the graph that it builds, and the arrays that it captures.
#include "recording.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "core/random.hpp"
#include "eval/evaluator.hpp"
#include "expr/analysis.hpp"
#include "talweg/result.hpp"

namespace talweg::python {
namespace {

// Rounding error in a trace: as a share of the values' range, and of each value's size.
constexpr double rounding_of_range = 1e-8;
constexpr double rounding_of_value = 1e-11;
// A nearby point is between once and twice this far away, relative to each value.
constexpr double check_distance = 1e-3;

std::size_t hash_of_sample(std::span<const double> values) {
  constexpr std::size_t sampled = 64;
  std::uint64_t hash = values.size();
  for (std::size_t k = 0; k < values.size(); k += values.size() / sampled + 1)
    hash = Random::mix(hash + std::bit_cast<std::uint64_t>(values[k]));
  return hash;
}

}  // namespace

Recording::Recording(std::size_t rows, std::vector<double> point, bool mirrored)
    : rows(rows), point(std::move(point)), mirrored(mirrored) {
  graph.data_length = rows;
}

void Recording::note_refusal(const std::string& reason, Remedy other_way) {
  if (!refusal.empty()) return;
  remedy = other_way == Remedy::mirror && mirrored ? Remedy::none : other_way;
  // Nobody reads the reason if the function is traced again.
  const bool is_last = remedy != Remedy::mirror;
  refusal = running && is_last ? nb::cast<std::string>(untraced("located")(reason)) : reason;
  refusal_has_place = running || !is_last;
}

void Recording::refuse(const std::string& reason, Remedy other_way) {
  note_refusal(reason, other_way);
  throw Untraceable(reason);
}

NodeId Recording::add_predictor(Array numbers, std::string name) {
  columns_.push_back({std::move(numbers), std::move(name)});
  return graph.column(columns_.size() - 1);
}

NodeId Recording::capture(const Array& numbers) {
  const std::span<const double> values = numbers.values;
  if (values.empty()) return Graph::zero;
  if (values.size() > static_cast<std::size_t>(std::numeric_limits<Extent>::max()))
    refuse("it uses too long an array");
  for (std::size_t k = 0; k < columns_.size() && !columns_[k].name.empty(); ++k) {
    if (values.data() == columns_[k].numbers.values.data() && values.size() == rows)
      return graph.column(k);
  }
  if (std::ranges::adjacent_find(values, std::not_equal_to()) == values.end())
    return graph.constant(values[0]);
  const std::size_t hash = hash_of_sample(values);
  const Extent extent = graph.extent_of(values.size());
  for (auto [entry, end] = columns_by_hash_.equal_range(hash); entry != end; ++entry) {
    if (std::ranges::equal(columns_[entry->second].numbers.values, values))
      return graph.column(entry->second, extent);
  }
  // The function may change the array afterwards.
  columns_by_hash_.emplace(hash, columns_.size());
  columns_.push_back({Array(to_numpy(values)), {}});
  return graph.column(columns_.size() - 1, extent);
}

std::vector<const double*> Recording::column_starts() const {
  std::vector<const double*> starts;
  starts.reserve(columns_.size());
  for (const Captured& column : columns_) starts.push_back(column.numbers.values.data());
  return starts;
}

Array Recording::column_rows(std::size_t column, const RowList& picked, double filler) {
  froze_predictors = froze_predictors || !columns_[column].name.empty();
  const std::span<const double> values = columns_[column].numbers.values;
  const NewArray taken({picked.size()});
  std::ranges::transform(picked, taken.values.begin(),
                         [&](std::int32_t row) { return row == no_row ? filler : values[row]; });
  return Array(taken.array);
}

NodeId Recording::take(NodeId node, RowList picked) {
  const Node source = graph[node];
  if (picked.empty()) return Graph::zero;
  if (source.op == Op::column && columns_[source.index].name.empty() &&
      picked.size() <= graph.length(source.extent))
    return capture(column_rows(source.index, picked, 0));
  return gather(graph, {node, graph.length(source.extent)}, std::move(picked));
}

NodeId Recording::sum(NodeId node, std::size_t first, std::size_t count) {
  const Node source = graph[node];
  if (!source.per_row())
    return graph.make(Op::multiply, node, graph.constant(static_cast<double>(count)));
  if (count == 1 && source.op == Op::window)
    return graph.parameter(source.index + static_cast<std::ptrdiff_t>(first) * source.stride);
  if (count == graph.length(source.extent)) return graph.sum(node, source.extent);
  return sum(take(node, list_rows(count, [&](std::size_t i) { return first + i; })), 0, count);
}

std::vector<double> Recording::evaluate(NodeId node, std::size_t count,
                                        std::span<const double> at) const {
  Graph copy = graph;
  const std::vector<const double*> starts = column_starts();
  if (graph[node].per_row()) return evaluate_rows(copy, node, at, starts, rows);
  std::vector<double> values = evaluate_values(copy, {&node, 1}, at, starts, rows);
  values.resize(count, double{values[0]});
  return values;
}

const Array& Recording::numbers(NodeId node) {
  ++reads_across_rows;
  const auto [place, added] = numbers_.try_emplace(node);
  if (!added) return place->second;
  for (const std::size_t column : leaves_used(graph, {&node, 1}, Op::column))
    froze_predictors = froze_predictors || !columns_[column].name.empty();
  const Node source = graph[node];
  if (source.op == Op::column) return place->second = columns_[source.index].numbers;
  if (source.op == Op::constant) return place->second = Array(to_numpy({&source.value, 1}));
  return place->second = Array(to_numpy(evaluate(node, 1, point)));
}

nb::handle Recording::counting(std::size_t count) {
  constexpr std::size_t shared_count = 4096;
  const auto up_to = [](std::size_t end) {
    return nb::module_::import_("numpy").attr("arange")(end, nb::arg("dtype") = "int32");
  };
  static PyObject* shared_counting = nullptr;
  if (shared_counting == nullptr) shared_counting = up_to(shared_count).release().ptr();
  if (count > static_cast<std::size_t>(std::numeric_limits<Extent>::max()))
    refuse("it uses too long an array");
  if (count > std::max(counted_, shared_count)) counting_ = up_to(counted_ = count);
  return counted_ > 0 ? nb::handle(counting_) : nb::handle(shared_counting);
}

std::vector<double> nearby_point(std::span<const double> x) {
  std::vector<double> point(x.begin(), x.end());
  Random random(0);
  for (double& value : point)
    value += random.uniform(check_distance, 2 * check_distance) * (value == 0 ? 1 : -value);
  return point;
}

bool needs_second_check(std::span<const double> x) { return std::ranges::count(x, 0.0) > 0; }

nb::object untraced(const char* name) {
  return nb::module_::import_("talweg._untraced").attr(name);
}

std::string false_trace(nb::handle function) {
  return nb::cast<std::string>(untraced("at_definition")(
      "a real call gives other values than its trace, so it is random, keeps state between calls, "
      "or depends on the types of its values",
      function));
}

bool same_values(std::span<const double> traced, std::span<const double> called, double slack) {
  if (traced.size() != called.size()) return false;
  Interval range = {infinity, -infinity};
  for (const double value : called) {
    if (std::isfinite(value)) range = {std::min(range.lower, value), std::max(range.upper, value)};
  }
  const double allowed = rounding_of_range * std::max(range.upper - range.lower, 0.0) + slack;
  return std::ranges::equal(traced, called, [&](double a, double b) {
    if (!std::isfinite(a) || !std::isfinite(b)) return !std::isfinite(a) && !std::isfinite(b);
    return std::abs(a - b) <= allowed + rounding_of_value * std::abs(b);
  });
}

}  // namespace talweg::python
