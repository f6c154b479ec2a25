// A graph compiled to flat lists of instructions. A program holds no values and no data, so it can
// be shared between threads and does not depend on the instruction set.
#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "eval/instruction.hpp"
#include "eval/native.hpp"
#include "expr/call.hpp"
#include "expr/row_map.hpp"

namespace talweg {

/// Adds row i of `node` to entry first + i·stride of an array, or to first + map[i]: the gradient
/// of a window, or some entries of a Jacobian.
struct Scatter {
  NodeId node;
  std::int32_t first;
  std::int32_t stride;
  Extent extent;
  SharedMap map = {};
};

struct ColumnOutput {
  NodeId node;
  /// The number of rows to write, where the node is uniform.
  Extent extent = data_rows;
};

/// What a program is to compute.
struct Outputs {
  /// Uniform nodes.
  std::vector<NodeId> values;
  /// Nodes to be written out, a number for each row.
  std::vector<ColumnOutput> columns;
  std::vector<Scatter> scatters;
  /// Columns that are never stored, but folded into their Gram matrix or QR factor.
  std::vector<NodeId> folded;
  Extent folded_extent = data_rows;
};

/// Moves rows between a slot and an array.
struct Transfer {
  /// A store adds to the last two, of which `accumulated` is a kept column.
  enum Array : std::uint8_t { column, parameters, kept, output, scatter, accumulated };

  Array array;
  /// Which column; or, in the parameters and the scatter array, where the first row lies.
  std::int32_t index;
  std::int32_t stride;
  Place place;
  /// If set, it gives the rows in place of the stride. The program owns it.
  const RowMap* map = nullptr;
};

struct RowSum {
  Place term;
  Place total;
};

/// One sweep over rows. For each block: load, run, store, add up, fold.
struct Pass {
  Extent extent = data_rows;
  std::vector<Transfer> loads;
  std::vector<Instruction> instructions;
  std::vector<Transfer> stores;
  std::vector<RowSum> sums;
  /// If so, the folded columns lie in the first slots, in order.
  bool folds = false;
  std::shared_ptr<NativeCache> native = make_native_cache();
};

/// An operation across rows, from whole arrays to a kept column.
struct Crossing {
  struct Operand {
    Transfer from = {};
    /// `uniform` if it is not used.
    Extent extent = uniform;
  };

  Op op;
  const Call* call;
  std::array<Operand, 3> in;
  std::size_t out;
};

/// A value that needs a sum or a crossing belongs to a later stage. Most programs have one or two.
struct Stage {
  std::vector<Instruction> uniform;
  std::vector<Pass> passes;
  std::vector<Crossing> crossings;
  std::shared_ptr<NativeCache> native = make_native_cache();
};

struct Program {
  struct Constant {
    Place place;
    double value;
  };
  struct Parameter {
    Place place;
    std::size_t index;
  };

  std::vector<Constant> constants;
  std::vector<Parameter> parameters;
  /// Where the number of data rows goes, if it is used.
  std::vector<Place> row_counts;
  std::vector<Stage> stages;
  /// The lengths of the columns that are kept between stages.
  std::vector<Extent> kept;
  /// Those that start each run as zeros.
  std::vector<std::size_t> accumulated;
  /// The only number of data rows that it serves, or 0.
  std::size_t required_rows = 0;
  std::vector<std::shared_ptr<const Rule>> rules;

  std::vector<Place> values;
  /// Each folded column is computed without its uniform factor, which lies here.
  std::vector<Place> fold_factors;

  /// The slots follow the uniform values in memory.
  Place first_slot = 0;
  std::size_t slots = 0;

  [[nodiscard]] Place slot(std::size_t k) const { return first_slot + k * slot_vectors; }
};

/// Adds nodes to the graph, which must have no symbols left among those that the outputs use.
[[nodiscard]] Program compile(Graph& graph, const Outputs& outputs);

}  // namespace talweg
