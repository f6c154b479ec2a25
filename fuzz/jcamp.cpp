// Fuzzes the JCAMP-DX reader.
#include <string>

#include "harness.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  const std::string text = "##JCAMP-DX=5\n" + std::string(talweg::fuzz::as_text(bytes, size));
  if (!talweg::fuzz::read_and_check(text, {})) talweg::fuzz::read_and_check(text, {.table = 2});
  return 0;
}
