// NumPy's .npy arrays, of any number of dimensions.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/cell_value.hpp"
#include "io/input.hpp"

namespace talweg::io {

struct NpyHeader {
  std::vector<std::size_t> shape;
  /// NumPy's letter: 'f' for floating point, 'i' signed, 'u' unsigned, 'b' boolean.
  char kind = 'f';
  std::size_t item_bytes = 8;
  bool big_endian = false;
  bool fortran_order = false;

  /// The number of elements.
  [[nodiscard]] std::size_t count() const;
  /// "float64", "uint16"
  [[nodiscard]] std::string type_name() const;
};

/// Looks at the first bytes without consuming them.
[[nodiscard]] bool is_npy(Input& input);

/// Yields an array's elements as doubles, with the last index varying fastest whatever the file's
/// own order. Memory is bounded, except for an array in Fortran order that comes through a pipe.
class NpyReader {
 public:
  /// Refuses at once a header that claims more than the file holds. The numbers that `missing`
  /// spells become NaN.
  explicit NpyReader(Input input, std::span<const std::string> missing = {});

  [[nodiscard]] const NpyHeader& header() const { return header_; }
  [[nodiscard]] const std::string& name() const { return input_.name(); }
  /// Fills `values`, and returns how many were read: fewer only at the array's end.
  std::size_t read(std::span<double> values);

 private:
  void read_in_order(std::span<double> values);
  void read_transposed(std::span<double> values);
  void load_slab();
  void require_bytes(std::size_t available) const;

  Input input_;
  NpyHeader header_;
  MissingNumbers missing_;
  std::size_t done_ = 0;
  /// For Fortran order: a range of the first index, already in the order of reading.
  std::vector<char> slab_;
  std::size_t slab_used_ = 0;
};

}  // namespace talweg::io
