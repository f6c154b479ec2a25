// Turning nodes into instructions: fusing pairs, and reusing slots.
#pragma once

#include <span>
#include <vector>

#include "eval/program.hpp"

namespace talweg {

/// A node that a pass must produce, and what becomes of it.
struct Sink {
  enum Kind { store, sum, fold };

  Kind kind;
  NodeId node;
  /// For `store`; its place is filled in.
  Transfer transfer = {};
  /// For `sum`.
  Place total = 0;
};

/// The stored array that holds a node, or that a gather reads.
struct Kept {
  std::int32_t column = -1;
  /// Earlier stages compute the node.
  std::uint32_t from_stage = 0;
  Transfer::Array array = Transfer::kept;

  [[nodiscard]] bool exists() const { return column >= 0; }
};

/// Where things are that outlast a pass, by node.
struct Layout {
  std::vector<Place> uniform_place;
  std::vector<Kept> kept;
  Place first_slot = 0;
  /// That of the pass being scheduled.
  std::size_t stage = 0;
};

/// The instruction for a uniform elementwise node.
[[nodiscard]] Instruction uniform_instruction(const Graph& graph, const Layout& layout, NodeId id);

/// Fills in `pass`, and returns the number of slots that it needs.
std::size_t schedule_pass(const Graph& graph, const Layout& layout, std::span<const Sink> sinks,
                          Pass& pass);

}  // namespace talweg
