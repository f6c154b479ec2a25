// Residuals that are a graph, with their exact Jacobian.
#include "problem/objective/graph_system.hpp"

#include <utility>

namespace talweg {
namespace {

std::vector<NodeId> roots_of(Graph& graph, std::span<const Run> runs) {
  std::vector<NodeId> roots;
  roots.reserve(runs.size());
  for (const Run run : runs) roots.push_back(run.count == 1 ? run.node : with_rows(graph, run));
  return roots;
}

}  // namespace

GraphSystem::GraphSystem(Graph graph, std::span<const Run> runs, std::size_t variables)
    : tape_{std::move(graph), variables}, functions_(tape_, roots_of(tape_.graph, runs), {}, 0) {
  functions_.dense_form = linalg::Jacobian::Form::dense;
}

sparse::System GraphSystem::bind(std::vector<const double*> columns) {
  using sparse::In;
  tape_.columns = std::move(columns);
  return {.rows = functions_.count(),
          .residuals = [this](In x, sparse::Out out) { functions_.values(x, out); },
          .jacobian = [this](In x, In /*residuals*/, sparse::Care /*care*/,
                             linalg::Jacobian& out) { functions_.jacobian(x, {}, out); }};
}

}  // namespace talweg
