// The vector code that moves rows into and out of slots, and reduces them. Memory that it calls a
// vector, a slot or an accumulator is aligned, and a whole number of vectors long.
#pragma once

#include <cstddef>

#include "core/simd_target.hpp"

namespace talweg {

template <class Number>
struct SerialSums;

struct Transfers {
  /// Copies `count` numbers into a slot, and fills the last vector with the last of them.
  void (*load)(double* slot, const double* source, std::ptrdiff_t stride, std::size_t count);
  /// Adds a slot's first `count` numbers to those of an array.
  void (*scatter)(const double* slot, double* target, std::ptrdiff_t stride, std::size_t count);
  void (*broadcast)(double* vector, double value);
};
TALWEG_DECLARE_SIMD(Transfers, transfers)

struct Extremes {
  double least;
  double most;
  double sum;
};

/// A block's columns lie `slot_vectors` apart. A triangle is packed by columns: see `packed`.
struct Reductions {
  /// Adds a slot's first `count` numbers to one accumulator vector.
  void (*add_up)(const double* slot, std::size_t count, double* accumulator);
  /// Zeroes the rows from `count` to the end of their vector.
  void (*clear_tail)(double* block, std::size_t columns, std::size_t count);
  /// Zeroes the entries of some vectors where those of `presence` are negative.
  void (*leave_out)(double* slot, const double* presence, std::size_t vectors);
  /// Adds the columns' products, lane by lane, to a triangle of accumulator vectors. If `first`, it
  /// starts them from zero.
  void (*fold_gram)(const double* block, std::size_t columns, std::size_t vectors,
                    double* accumulators, bool first);
  /// The same, to a triangle of plain numbers. Columns whose squares vanish in this block, such as
  /// those of a distant peak, cost nothing. `room` is as long as there are columns.
  void (*fold_wide_gram)(const double* block, std::size_t columns, std::size_t vectors,
                         double* triangle, std::size_t* room);
  /// Adds each column's square, and then its product with the last, to the next accumulator
  /// vectors. The last column has only the one.
  void (*fold_edges)(const double* block, std::size_t columns, std::size_t vectors,
                     double* accumulators);
  /// Updates the triangle R of plain numbers so that RᵀR grows by the columns' Gram matrix.
  /// Overwrites the block.
  void (*fold_qr)(double* block, std::size_t columns, std::size_t vectors, double* triangle);
  /// Sums each of `count` accumulators across its lanes. The totals may take their place.
  void (*sum_lanes)(const double* accumulators, std::size_t count, double* totals);
  /// Whether every number is finite and above `floor`. Needs no alignment.
  bool (*all_above)(const double* values, std::size_t count, double floor);
  /// Adds numbers, times `unit`, to the levels of a test for serial correlation, and returns the
  /// largest of their sizes. It overwrites them. Needs no alignment.
  double (*add_serial)(double* values, std::size_t count, double unit, SerialSums<double>* levels);
  /// Of at least one number, and no NaN. Needs no alignment.
  Extremes (*extremes)(const double* values, std::size_t count);
};
TALWEG_DECLARE_SIMD(Reductions, reductions)

}  // namespace talweg
