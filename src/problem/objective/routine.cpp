// Where the entries of a Jacobian go in its array.
#include "problem/objective/routine.hpp"

namespace talweg {

void ArrayPlan::add(const Graph& graph, Run run, const Places& places) {
  if (run.node == Graph::zero) return;
  const Extent extent = graph[run.node].extent;
  if (run.count == 1 && extent == uniform) {
    if (places[0] != no_row) add(places[0], run.node);
    return;
  }
  outputs.scatters.push_back({run.node, places.first, places.stride,
                              extent == uniform ? graph.extent_of(run.count) : extent, places.map});
}

void ArrayPlan::add_dense(const Graph& graph, std::span<const Slopes> slopes,
                          const linalg::Jacobian& shape) {
  const bool by_rows = shape.form == linalg::Jacobian::Form::by_rows;
  const auto down = static_cast<std::int32_t>(by_rows ? shape.columns : 1);
  const auto across = static_cast<std::int32_t>(by_rows ? 1 : shape.rows);
  for (const Slopes& some : slopes) {
    const auto place = [&](std::size_t i) {
      const std::int32_t row = some.rows[i];
      const std::int32_t column = some.columns[i];
      return row == no_row || column == no_row ? no_row : row * down + column * across;
    };
    if (some.rows.map || some.columns.map) {
      const std::size_t size = shape.rows * shape.columns;
      add(graph, some.run, {.map = make_map(list_rows(some.run.count, place), size)});
    } else {
      add(graph, some.run, {place(0), some.run.count > 1 ? place(1) - place(0) : 0});
    }
  }
}

void ArrayPlan::add_sparse(const Graph& graph, std::span<const Slopes> slopes, bool lower,
                           linalg::Jacobian& shape) {
  linalg::Pattern pattern = pattern_of(slopes, lower);
  auto number = pattern.numbers.begin();
  for (const Slopes& some : slopes) {
    const auto first = std::exchange(number, number + static_cast<std::ptrdiff_t>(some.run.count));
    if (*std::max_element(first, number) == no_row) continue;
    const SharedMap map = make_map({first, number}, pattern.rows.size());
    add(graph, some.run, map->stride() ? Places{*first, *map->stride()} : Places{.map = map});
  }
  shape.form = linalg::Jacobian::Form::entries;
  shape.row = std::move(pattern.rows);
  shape.column = std::move(pattern.columns);
}

}  // namespace talweg
