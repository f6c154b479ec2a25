// Fuzzes the reader of delimited text, with its defaults and with options drawn from the input.
#include <functional>

#include "core/random.hpp"
#include "harness.hpp"

namespace {

talweg::ReadOptions draw_options(talweg::Random random) {
  const auto sometimes = [&] { return random.below(4) == 0; };
  talweg::ReadOptions options;
  if (sometimes()) options.separator = std::string_view(",;\t |:")[random.below(6)];
  if (sometimes()) options.decimal = sometimes() ? '.' : ',';
  if (sometimes()) options.header = !sometimes();
  if (sometimes()) options.skip = random.below(4);
  if (sometimes()) options.table = sometimes() ? options.all_tables : random.below(4);
  if (sometimes()) options.missing = {"x", "-1"};
  if (sometimes()) options.text = {sometimes() ? "y" : "1"};
  if (sometimes()) options.encoding = sometimes() ? "shift_jis" : "windows-1252";
  options.skip_bad_rows = sometimes();
  return options;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  const std::string_view text = talweg::fuzz::as_text(bytes, size);
  talweg::fuzz::read_and_check(text, {});
  talweg::fuzz::read_and_check(text,
                               draw_options(talweg::Random(std::hash<std::string_view>()(text))));
  return 0;
}
