// Fuzzes the readers of .npy and TIFF, as a table and as an array with one of its axes moved last.
#include "io/array.hpp"

#include <array>

#include "harness.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  const std::string_view text = talweg::fuzz::as_text(bytes, size);
  try {
    talweg::io::ArrayReader reader(talweg::io::Input(text, "input"));
    const std::size_t rank = reader.layout().shape.size();
    if (rank > 0) reader.move_last(size % rank);
    std::array<double, 7> block{};
    std::size_t total = 0;
    while (const std::size_t count = reader.read(block)) total += count;
    if (total != reader.layout().count()) std::abort();
  } catch (const talweg::InputError&) {
    return 0;
  }
  talweg::fuzz::read_and_check(text, {});
  return 0;
}
