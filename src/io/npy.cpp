// The header of NumPy's .npy arrays, as numpy.lib.format describes it.
#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstdint>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "io/array.hpp"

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

void parse_npy_type(std::string_view entry, const std::string& name, ArrayLayout& header) {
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

}  // namespace

bool is_npy(Input& input) { return input.peek(npy_magic.size()).starts_with(npy_magic); }

ArrayLayout npy_layout(Input& input) {
  constexpr std::size_t longest_header = 1 << 16;
  const std::string& name = input.name();
  if (!is_npy(input)) fail("{} is neither an .npy array nor a TIFF image", name);
  const std::string_view start = input.peek(12);
  if (start.size() < 12) fail("{} is cut short inside its .npy header", name);
  const std::size_t prefix = start[6] == 1 ? 10 : 12;
  std::size_t length = 0;
  for (std::size_t i = prefix; i-- > 8;) length = length << 8 | static_cast<std::uint8_t>(start[i]);
  if (length > longest_header || input.peek(prefix + length).size() < prefix + length) {
    fail("{} is damaged or cut short: its .npy header claims {} bytes", name, length);
  }
  const std::string_view dictionary = input.peek(prefix + length).substr(prefix, length);
  ArrayLayout header = {.format = "NumPy array"};
  parse_npy_type(npy_entry(dictionary, "descr", name), name, header);
  header.fortran_order = npy_entry(dictionary, "fortran_order", name).starts_with("True");
  header.shape = parse_npy_shape(npy_entry(dictionary, "shape", name), name);
  input.consume(prefix + length);
  header.pieces = {input.position()};
  return header;
}

}  // namespace talweg::io
