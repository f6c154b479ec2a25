// Numbers in and out of Python: arrays, and tables of named columns.
#pragma once

#include <cstddef>
#include <deque>
#include <span>
#include <string>
#include <vector>

#include "module.hpp"
#include "talweg/result.hpp"
#include "talweg/table.hpp"

namespace talweg::python {

using Shape = std::vector<std::size_t>;

[[nodiscard]] std::size_t element_count(const Shape& shape);

/// A result copies an array of up to this many values, and only watches a larger one.
inline constexpr std::size_t most_copied = 16'384;

/// Anything that NumPy reads as real numbers, as contiguous doubles. Those that are so already are
/// not copied. A masked or missing value becomes NaN. Copy and destroy it with the GIL held.
struct Array {
  Array() = default;
  /// `what` names it in messages.
  explicit Array(nb::handle numbers, const char* what = "the array");

  /// Looks at an ndarray that needs no copy, or returns false.
  bool view(nb::handle object);

  /// The ndarray that holds the values.
  nb::object owner;
  std::span<const double> values;
  Shape shape;

  [[nodiscard]] std::size_t size() const { return values.size(); }
  [[nodiscard]] std::vector<double> copy() const { return {values.begin(), values.end()}; }
};

/// A new ndarray of doubles, and where to write them.
struct NewArray {
  explicit NewArray(const Shape& shape);

  nb::object array;
  std::span<double> values;
};

[[nodiscard]] bool is_ndarray(nb::handle object);
[[nodiscard]] nb::tuple to_tuple(const Shape& shape);

/// A copy, as an ndarray.
[[nodiscard]] nb::object to_numpy(std::span<const double> values);
[[nodiscard]] nb::object to_numpy(std::span<const double> values, const Shape& shape);

/// From an array with a row (lower, upper) for each.
[[nodiscard]] std::vector<Interval> intervals_of(nb::handle pairs);

/// What a `talweg.Table` keeps of its file. The keywords are those of `read`, for a pickle.
struct FileSpellings {
  std::shared_ptr<const io::Spellings> file;
  nb::dict keywords;
};

/// A Data, and the Python objects that it looks at.
class Columns {
 public:
  Columns() = default;
  /// From a `talweg.Table`, a mapping, a DataFrame or a structured array.
  explicit Columns(nb::handle table);
  Columns(Columns&&) = default;
  Columns& operator=(Columns&&) = default;

  void add(std::string name, Array numbers, std::string unit = {},
           std::vector<std::string> levels = {});
  [[nodiscard]] const Data& data() const { return data_; }
  /// Copies the small columns, so that changes to their arrays no longer show, and appends the
  /// other arrays to `large`.
  void keep(nb::list& large);

 private:
  struct Held {
    std::string name;
    Array numbers;
    std::string unit;
    std::vector<std::string> levels;
    std::vector<double> copy;
  };

  // A deque never moves what it holds, so the views stay good.
  std::deque<Held> held_;
  std::shared_ptr<const io::Spellings> spellings_;
  Data data_;
};

/// An array that takes over the numbers.
[[nodiscard]] nb::object adopt(std::vector<double> values);

/// A `talweg.Table`, which takes over the numbers.
[[nodiscard]] nb::object to_python(Table table);

}  // namespace talweg::python
