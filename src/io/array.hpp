// Arrays of any number of dimensions, from .npy and TIFF files, read a part at a time.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/cell_value.hpp"
#include "io/input.hpp"

namespace talweg::io {

/// How an array lies in an input.
struct ArrayLayout {
  /// "NumPy array", "TIFF image"
  std::string_view format;
  std::vector<std::size_t> shape;
  /// NumPy's letter: 'f' for floating point, 'i' signed, 'u' unsigned, 'b' boolean.
  char kind = 'f';
  std::size_t item_bytes = 8;
  bool big_endian = false;
  bool fortran_order = false;
  /// The elements lie in pieces of one size, which start at these offsets.
  std::vector<std::size_t> pieces;
  /// Where curves run unless the user says otherwise; unset if the file suggests several axes.
  std::optional<int> curve_axis = -1;

  /// The number of elements.
  [[nodiscard]] std::size_t count() const;
  /// "float64", "uint16"
  [[nodiscard]] std::string type_name() const;
};

// These three look at the first bytes without consuming them.
[[nodiscard]] bool is_npy(Input& input);
[[nodiscard]] bool is_tiff(Input& input);
[[nodiscard]] inline bool is_array(Input& input) { return is_npy(input) || is_tiff(input); }

/// Consumes the header.
[[nodiscard]] ArrayLayout npy_layout(Input& input);
/// The axes are the pages, the rows and the columns. Where the pixels are compressed or scattered,
/// `input` becomes a plain copy of them.
[[nodiscard]] ArrayLayout tiff_layout(Input& input);

/// An axis as NumPy numbers it, from 0 or back from -1, as its place among `rank` of them.
[[nodiscard]] std::size_t axis_among(int axis, std::size_t rank);

/// Yields an array's elements as doubles, with the last index varying fastest whatever the file's
/// own order, in bounded memory.
class ArrayReader {
 public:
  /// Refuses at once a header that claims more than the file holds. The numbers that `missing`
  /// spells become NaN.
  explicit ArrayReader(Input input, std::span<const std::string> missing = {});

  [[nodiscard]] const ArrayLayout& layout() const { return layout_; }
  [[nodiscard]] const std::string& name() const { return input_.name(); }

  // These two come before any reading.
  /// Takes in the whole of a pipe, so that the shape can be trusted.
  void verify_size();
  /// The elements will come as those of `numpy.moveaxis(array, axis, -1)`.
  void move_last(std::size_t axis);

  /// Fills `values`, and returns how many were read: fewer only at the array's end.
  std::size_t read(std::span<double> values);

 private:
  /// Steps are in elements.
  struct Axis {
    std::size_t length = 0;
    std::size_t step_in_file = 0;
    std::size_t step_in_slab = 0;
  };

  void require_bytes(std::size_t available) const;
  std::string_view bytes_at(std::size_t offset, std::size_t count);
  void copy_run(std::size_t first, std::size_t count, double* into, std::size_t step);
  void copy_box(std::span<const Axis> box, std::size_t first, double* into);
  void load_slab();

  Input input_;
  ArrayLayout layout_;
  MissingNumbers missing_;
  std::size_t count_;
  std::size_t done_ = 0;
  /// In the order of reading.
  std::vector<Axis> axes_;
  /// The bytes last read from a file, and where they start.
  std::vector<char> window_;
  std::size_t window_start_ = 0;
  /// Where the file's order is another: the next elements, already in the order of reading.
  std::vector<double> slab_;
  std::size_t slab_used_ = 0;
};

}  // namespace talweg::io
