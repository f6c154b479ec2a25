// Fuzzes the formula parser, and with it the graph's simplifications and the printer.
#include "expr/parser.hpp"
#include "expr/print.hpp"
#include "harness.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  try {
    talweg::Graph graph;
    const talweg::Sides sides = talweg::parse_sides(graph, talweg::fuzz::as_text(bytes, size));
    if (talweg::to_formula(graph, sides.right, {.longest = 1000}).empty()) std::abort();
  } catch (const talweg::InputError&) {
    return 0;
  }
  return 0;
}
