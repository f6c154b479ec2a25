// Fuzzes the parser of models, and with it the graph's simplifications and the printer.
#include "expr/print.hpp"
#include "expr/statements.hpp"
#include "harness.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  try {
    talweg::Graph graph;
    const auto read = talweg::parse_statements(graph, talweg::fuzz::as_text(bytes, size));
    const auto print = [&](talweg::NodeId node) {
      if (talweg::to_formula(graph, node, {.longest = 1000}).empty()) std::abort();
    };
    for (const talweg::Sides& sides : read.responses) print(sides.right);
    for (const talweg::StateEquation& state : read.equations.states) {
      print(state.slope);
      if (state.initial) print(*state.initial);
    }
  } catch (const talweg::InputError&) {
    return 0;
  }
  return 0;
}
