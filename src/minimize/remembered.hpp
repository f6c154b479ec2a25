// Small traced code takes longer to compile than to solve, so what was set up for it is remembered.
#pragma once

#include <memory>

#include "core/recent.hpp"
#include "problem/objective/tape.hpp"
#include "solve/task/task.hpp"

namespace talweg {

/// Whether the options that minimize and root share leave nothing to set up but the code, for so
/// many variables.
template <class Options>
[[nodiscard]] bool has_only_a_start(const Options& options) {
  const linalg::In start = options.start.ordered;
  return !start.empty() && start.size() <= descent::dense_variables && linalg::all_finite(start) &&
         options.start.named.empty() && options.bounds.empty() && options.box.empty() &&
         options.fix.empty() && options.data.columns.empty();
}

/// Returns `solve(stated)`. That is made from the code and `arguments`, unless this thread made one
/// lately for the same graph and `key`.
template <class Stated, class Key, class Solve, class... Arguments>
auto solve_remembered(const Traced& code, std::size_t variables, const Key& key, const Solve& solve,
                      const Arguments&... arguments) {
  constexpr std::size_t most_nodes = 5000;
  struct Known {
    Tape tape;
    std::vector<NodeId> roots;
    Key key;
    std::unique_ptr<Stated> stated;
  };
  thread_local Recent<Known> recent;
  Tape tape{.variables = variables};
  std::vector<NodeId> roots = record(tape, code);
  std::optional<Known> known = recent.take([&](const Known& entry) {
    return entry.key == key && entry.tape.variables == variables && entry.roots == roots &&
           entry.tape.graph == tape.graph;
  });
  if (!known) {
    const Traced again = replay(tape.graph, roots, {tape.captured.begin(), tape.captured.end()});
    auto stated = std::make_unique<Stated>(again, arguments...);
    known = {std::move(tape), std::move(roots), key, std::move(stated)};
  }
  auto result = solve(*known->stated);
  if (known->tape.captured.empty() && known->tape.graph.size() <= most_nodes)
    recent.keep(std::move(*known));
  return result;
}

}  // namespace talweg
