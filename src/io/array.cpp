// Arrays of any number of dimensions, read a part at a time and in any order of their axes.
#include "io/array.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cassert>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <functional>
#include <utility>

#include "core/fail.hpp"
#include "talweg/read.hpp"

namespace talweg {
namespace io {
namespace {

// A run is read in parts of this size, which stay in the second cache.
constexpr std::size_t bytes_per_read = 1 << 16;

struct Half {
  std::uint16_t bits;

  explicit operator double() const {
    const int exponent = bits >> 10 & 31;
    const int fraction = bits & 1023;
    double size = std::ldexp(exponent == 0 ? 2 * fraction : 1024 + fraction, exponent - 25);
    if (exponent == 31) size = fraction == 0 ? INFINITY : NAN;
    return bits >> 15 != 0 ? -size : size;
  }
};

template <class Item>
void widen_items(std::string_view bytes, bool swapped, double* into, std::size_t step) {
  std::array<char, sizeof(Item)> item{};
  for (std::size_t k = 0; k < bytes.size() / sizeof(Item); ++k) {
    std::memcpy(item.data(), &bytes[k * sizeof(Item)], sizeof(Item));
    if (swapped) std::reverse(item.begin(), item.end());
    into[k * step] = static_cast<double>(std::bit_cast<Item>(item));
  }
}

void widen(const ArrayLayout& layout, std::string_view bytes, double* into, std::size_t step) {
  using Widen = void (*)(std::string_view, bool, double*, std::size_t);
  constexpr std::array<Widen, 4> floats = {nullptr, widen_items<Half>, widen_items<float>,
                                           widen_items<double>};
  constexpr std::array<Widen, 4> integers = {widen_items<std::int8_t>, widen_items<std::int16_t>,
                                             widen_items<std::int32_t>, widen_items<std::int64_t>};
  constexpr std::array<Widen, 4> naturals = {widen_items<std::uint8_t>, widen_items<std::uint16_t>,
                                             widen_items<std::uint32_t>,
                                             widen_items<std::uint64_t>};
  const auto& family = layout.kind == 'f' ? floats : layout.kind == 'i' ? integers : naturals;
  const bool swapped = layout.big_endian != (std::endian::native == std::endian::big);
  family[std::countr_zero(layout.item_bytes)](bytes, swapped, into, step);
}

}  // namespace

std::size_t ArrayLayout::count() const {
  std::size_t product = 1;
  for (const std::size_t length : shape) product *= length;
  return product;
}

std::string ArrayLayout::type_name() const {
  if (kind == 'b') return "bool";
  return fmt::format("{}{}", kind == 'f' ? "float" : kind == 'i' ? "int" : "uint", 8 * item_bytes);
}

std::size_t axis_among(int axis, std::size_t rank) {
  const auto count = static_cast<int>(rank);
  if (axis < -count || axis >= count)
    fail("there is no axis {}: the data have {}, counted from 0", axis, rank);
  return axis < 0 ? axis + count : axis;
}

ArrayReader::ArrayReader(Input input, std::span<const std::string> missing)
    : input_(std::move(input)),
      layout_(is_tiff(input_) ? tiff_layout(input_) : npy_layout(input_)),
      missing_(missing),
      count_(layout_.count()),
      axes_(layout_.shape.size()) {
  for (std::size_t k = 0, step = 1; k < axes_.size(); ++k) {
    const std::size_t axis = layout_.fortran_order ? k : axes_.size() - 1 - k;
    axes_[axis] = {layout_.shape[axis], step};
    step *= layout_.shape[axis];
  }
  if (!input_.size()) {
    // A short pipe is known for what it is before anything is made to the size that it claims.
    const std::size_t wanted = std::min(count_ * layout_.item_bytes, Spool::most_in_memory);
    if (input_.peek(wanted).size() < wanted) require_bytes(input_.peek(0).size());
  } else if (layout_.pieces.size() == 1) {
    require_bytes(*input_.size() - layout_.pieces[0]);
  }
}

void ArrayReader::require_bytes(std::size_t available) const {
  if (available / layout_.item_bytes >= count_) return;
  fail("{} is cut short: its header claims {} values, but it holds {}", name(), count_,
       available / layout_.item_bytes);
}

void ArrayReader::verify_size() {
  if (input_.size()) return;
  input_ = spooled(input_, count_ * layout_.item_bytes);
  layout_.pieces = {0};
  require_bytes(*input_.size());
}

void ArrayReader::move_last(std::size_t axis) {
  assert(done_ == 0 && axis < axes_.size());
  std::rotate(axes_.begin() + axis, axes_.begin() + axis + 1, axes_.end());
}

std::size_t ArrayReader::read(std::span<double> values) {
  values = values.first(std::min(values.size(), count_ - done_));
  if (std::ranges::is_sorted(axes_, std::greater(), &Axis::step_in_file)) {
    copy_run(done_, values.size(), values.data(), 1);
    done_ += values.size();
  } else {
    verify_size();
    for (std::span<double> room = values; !room.empty();) {
      if (slab_used_ == slab_.size()) load_slab();
      const std::size_t count = std::min(room.size(), slab_.size() - slab_used_);
      std::copy_n(&slab_[slab_used_], count, room.data());
      room = room.subspan(count);
      slab_used_ += count;
      done_ += count;
    }
  }
  missing_.blank(values, layout_.kind == 'f' && layout_.item_bytes == 4);
  return values.size();
}

std::string_view ArrayReader::bytes_at(std::size_t offset, std::size_t count) {
  if (!input_.size()) {
    input_.consume(offset - input_.position());
    const std::string_view bytes = input_.peek(count).substr(0, count);
    if (bytes.size() < count) require_bytes(offset - layout_.pieces[0] + bytes.size());
    return bytes;
  }
  const std::size_t end = window_start_ + window_.size();
  if (offset < window_start_ || offset + count > end) {
    // Reading through a gap of this size costs about as much as a call to the system.
    constexpr std::size_t short_gap = 1 << 12;
    const bool close_by = offset >= window_start_ && offset < end + short_gap;
    window_.resize(close_by ? std::min(bytes_per_read, *input_.size() - offset) : count);
    window_start_ = offset;
    input_.read_at(offset, window_);
  }
  return {&window_[offset - window_start_], count};
}

// Copies elements that follow each other in the file.
void ArrayReader::copy_run(std::size_t first, std::size_t count, double* into, std::size_t step) {
  const std::size_t item_bytes = layout_.item_bytes;
  const std::size_t in_piece = count_ / layout_.pieces.size();
  for (std::size_t done = 0; done < count;) {
    const std::size_t place = (first + done) % in_piece;
    const std::size_t taken =
        std::min({count - done, in_piece - place, bytes_per_read / item_bytes});
    const std::size_t offset = layout_.pieces[(first + done) / in_piece] + place * item_bytes;
    widen(layout_, bytes_at(offset, taken * item_bytes), into + done * step, step);
    done += taken;
  }
}

// The box has its axes in the file's order, so the file is crossed once, forwards.
void ArrayReader::copy_box(std::span<const Axis> box, std::size_t first, double* into) {
  if (box.empty()) return copy_run(first, 1, into, 1);
  const Axis& axis = box.front();
  if (axis.step_in_file == 1) return copy_run(first, axis.length, into, axis.step_in_slab);
  for (std::size_t k = 0; k < axis.length; ++k)
    copy_box(box.subspan(1), first + k * axis.step_in_file, into + k * axis.step_in_slab);
}

// A slab is all of the last axes, and as much of the one before them as there is room for.
void ArrayReader::load_slab() {
  constexpr std::size_t most_elements = 1 << 22;
  std::vector<Axis> box;
  std::size_t first = 0;
  std::size_t size = 1;
  std::size_t rest = done_;
  bool whole = true;
  for (auto axis = axes_.rbegin(); axis != axes_.rend(); ++axis) {
    const std::size_t index = rest % axis->length;
    rest /= axis->length;
    first += index * axis->step_in_file;
    const std::size_t taken = whole ? std::min(axis->length - index, most_elements / size) : 1;
    if (taken > 1) box.push_back({taken, axis->step_in_file, size});
    whole = whole && taken == axis->length;
    size *= taken;
  }
  std::ranges::sort(box, std::greater(), &Axis::step_in_file);
  slab_.resize(size);
  slab_used_ = 0;
  copy_box(box, first, slab_.data());
}

}  // namespace io

NumberArray read_array(const std::string& path) {
  io::ArrayReader reader{io::Input(path)};
  reader.verify_size();
  const io::ArrayLayout& layout = reader.layout();
  NumberArray array = {layout.shape, std::vector<double>(layout.count()), layout.curve_axis};
  reader.read(array.values);
  return array;
}

}  // namespace talweg
