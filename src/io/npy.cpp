// NumPy's .npy arrays, as numpy.lib.format describes them.
#include "io/npy.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <utility>

#include "core/fail.hpp"
#include "core/text.hpp"

namespace talweg::io {
namespace {

constexpr std::string_view npy_magic = "\x93NUMPY";
constexpr bool machine_is_big_endian = std::endian::native == std::endian::big;

// What follows `'key':` in the header's dictionary.
std::string_view npy_entry(std::string_view dictionary, std::string_view key,
                           const std::string& name) {
  const std::size_t colon = dictionary.find(':', dictionary.find(key));
  if (colon == std::string_view::npos) fail("{} is damaged: its .npy header has no {}", name, key);
  return trim(dictionary.substr(colon + 1));
}

void parse_npy_type(std::string_view entry, const std::string& name, NpyHeader& header) {
  if (entry.starts_with('[')) {
    fail("{} holds records with named fields; save a plain array, as numpy.column_stack makes",
         name);
  }
  constexpr std::array<std::string_view, 12> known = {"f2", "f4", "f8", "i1", "i2", "i4",
                                                      "i8", "u1", "u2", "u4", "u8", "b1"};
  if (entry.size() < 5 || entry[4] != entry[0] ||
      std::ranges::find(known, entry.substr(2, 2)) == known.end()) {
    fail("{} does not hold plain real numbers; save it after array.astype(float)", name);
  }
  header.big_endian = entry[1] == '>' || (entry[1] == '=' && machine_is_big_endian);
  header.kind = entry[2];
  header.item_bytes = entry[3] - '0';
}

std::vector<std::size_t> parse_npy_shape(std::string_view entry, const std::string& name) {
  constexpr std::size_t most_dimensions = 64;
  constexpr double most_elements = 1e15;
  const std::size_t close = entry.find(')');
  if (!entry.starts_with('(') || close == std::string_view::npos) {
    fail("{} is damaged: the shape in its .npy header is not a tuple", name);
  }
  std::vector<std::size_t> shape;
  double elements = 1;
  for (const std::string& word : split(entry.substr(1, close - 1), ',')) {
    if (word.empty()) continue;
    std::size_t length = 0;
    const auto parsed = std::from_chars(word.data(), word.data() + word.size(), length);
    elements *= std::max(1.0, static_cast<double>(length));
    if (parsed.ec != std::errc() || (*parsed.ptr != '\0' && *parsed.ptr != 'L') ||
        elements > most_elements || shape.size() == most_dimensions) {
      fail("{} is damaged: the shape in its .npy header is impossible", name);
    }
    shape.push_back(length);
  }
  return shape;
}

NpyHeader read_npy_header(Input& input) {
  constexpr std::size_t longest_header = 1 << 16;
  const std::string& name = input.name();
  if (!is_npy(input)) fail("{} is not an .npy file", name);
  const std::string_view start = input.peek(12);
  if (start.size() < 12) fail("{} is cut short inside its .npy header", name);
  const std::size_t prefix = start[6] == 1 ? 10 : 12;
  std::size_t length = 0;
  for (std::size_t i = prefix; i-- > 8;) length = length << 8 | static_cast<std::uint8_t>(start[i]);
  if (length > longest_header || input.peek(prefix + length).size() < prefix + length) {
    fail("{} is damaged or cut short: its .npy header claims {} bytes", name, length);
  }
  const std::string_view dictionary = input.peek(prefix + length).substr(prefix, length);
  NpyHeader header;
  parse_npy_type(npy_entry(dictionary, "descr", name), name, header);
  header.fortran_order = npy_entry(dictionary, "fortran_order", name).starts_with("True");
  header.shape = parse_npy_shape(npy_entry(dictionary, "shape", name), name);
  input.consume(prefix + length);
  return header;
}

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
void widen_items(const char* bytes, bool swapped, std::span<double> values) {
  std::array<char, sizeof(Item)> item{};
  for (double& value : values) {
    std::memcpy(item.data(), bytes, sizeof(Item));
    if (swapped) std::reverse(item.begin(), item.end());
    value = static_cast<double>(std::bit_cast<Item>(item));
    bytes += sizeof(Item);
  }
}

void widen(const NpyHeader& header, const char* bytes, std::span<double> values) {
  using Widen = void (*)(const char*, bool, std::span<double>);
  constexpr std::array<Widen, 4> floats = {nullptr, widen_items<Half>, widen_items<float>,
                                           widen_items<double>};
  constexpr std::array<Widen, 4> integers = {widen_items<std::int8_t>, widen_items<std::int16_t>,
                                             widen_items<std::int32_t>, widen_items<std::int64_t>};
  constexpr std::array<Widen, 4> naturals = {widen_items<std::uint8_t>, widen_items<std::uint16_t>,
                                             widen_items<std::uint32_t>,
                                             widen_items<std::uint64_t>};
  const auto& family = header.kind == 'f' ? floats : header.kind == 'i' ? integers : naturals;
  family[std::countr_zero(header.item_bytes)](bytes, header.big_endian != machine_is_big_endian,
                                              values);
}

// Turns a position in Fortran order into one in C order, over all the dimensions but the first.
std::size_t transposed_position(std::size_t position, std::span<const std::size_t> shape) {
  std::size_t transposed = 0;
  for (const std::size_t length : shape.subspan(1)) {
    transposed = transposed * length + position % length;
    position /= length;
  }
  return transposed;
}

}  // namespace

std::size_t NpyHeader::count() const {
  std::size_t product = 1;
  for (const std::size_t length : shape) product *= length;
  return product;
}

std::string NpyHeader::type_name() const {
  if (kind == 'b') return "bool";
  return fmt::format("{}{}", kind == 'f' ? "float" : kind == 'i' ? "int" : "uint", 8 * item_bytes);
}

bool is_npy(Input& input) { return input.peek(npy_magic.size()).starts_with(npy_magic); }

NpyReader::NpyReader(Input input, std::span<const std::string> missing)
    : input_(std::move(input)), header_(read_npy_header(input_)), missing_(missing) {
  if (input_.size()) require_bytes(*input_.size() - input_.position());
}

void NpyReader::require_bytes(std::size_t available) const {
  if (available / header_.item_bytes >= header_.count()) return;
  fail("{} is cut short: its header claims {} values, but it holds {}", name(), header_.count(),
       available / header_.item_bytes);
}

std::size_t NpyReader::read(std::span<double> values) {
  values = values.first(std::min(values.size(), header_.count() - done_));
  if (header_.fortran_order && header_.shape.size() > 1) {
    read_transposed(values);
  } else {
    read_in_order(values);
  }
  missing_.blank(values, header_.kind == 'f' && header_.item_bytes == 4);
  return values.size();
}

void NpyReader::read_in_order(std::span<double> values) {
  const std::size_t item_bytes = header_.item_bytes;
  if (header_.kind == 'f' && item_bytes == 8 && header_.big_endian == machine_is_big_endian) {
    const std::size_t got =
        input_.read({reinterpret_cast<char*>(values.data()), values.size_bytes()});
    if (got < values.size_bytes()) require_bytes(done_ * item_bytes + got);
    done_ += values.size();
    return;
  }
  while (!values.empty()) {
    const std::string_view bytes = input_.peek(item_bytes);
    const std::size_t count = std::min(values.size(), bytes.size() / item_bytes);
    if (count == 0) require_bytes(done_ * item_bytes);
    widen(header_, std::to_address(bytes.begin()), values.first(count));
    input_.consume(count * item_bytes);
    values = values.subspan(count);
    done_ += count;
  }
}

void NpyReader::read_transposed(std::span<double> values) {
  while (!values.empty()) {
    if (slab_used_ == slab_.size()) load_slab();
    const std::size_t count =
        std::min(values.size(), (slab_.size() - slab_used_) / header_.item_bytes);
    widen(header_, slab_.data() + slab_used_, values.first(count));
    slab_used_ += count * header_.item_bytes;
    values = values.subspan(count);
    done_ += count;
  }
}

// In Fortran order the first index runs along the file, so a range of it is one piece of each run.
void NpyReader::load_slab() {
  constexpr std::size_t slab_bytes = 16 << 20;
  constexpr std::size_t bytes_worth_a_call = 1 << 12;
  const std::size_t item_bytes = header_.item_bytes;
  const std::size_t run_bytes = header_.shape[0] * item_bytes;
  const std::size_t runs = header_.count() / header_.shape[0];
  const std::size_t first = done_ / runs;
  const std::size_t taken =
      std::clamp<std::size_t>(slab_bytes / (runs * item_bytes), 1, header_.shape[0] - first);
  std::string_view piped;
  if (!input_.size()) {
    piped = input_.peek(runs * run_bytes);
    require_bytes(piped.size());
  }
  slab_.resize(taken * runs * item_bytes);
  slab_used_ = 0;

  const std::size_t runs_per_call =
      run_bytes > bytes_worth_a_call ? 1 : 16 * bytes_worth_a_call / run_bytes;
  std::vector<char> pieces;
  for (std::size_t run = 0; run < runs; ++run) {
    const std::size_t offset = run * run_bytes + first * item_bytes;
    if (piped.empty() && run % runs_per_call == 0) {
      pieces.resize((std::min(runs_per_call, runs - run) - 1) * run_bytes + taken * item_bytes);
      input_.read_at(input_.position() + offset, pieces);
    }
    const char* piece =
        piped.empty() ? pieces.data() + run % runs_per_call * run_bytes : piped.data() + offset;
    char* place = slab_.data() + transposed_position(run, header_.shape) * item_bytes;
    for (std::size_t i = 0; i < taken; ++i) {
      std::memcpy(place + i * runs * item_bytes, piece + i * item_bytes, item_bytes);
    }
  }
}

}  // namespace talweg::io
