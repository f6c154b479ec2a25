// Fuzzes the LIBSVM reader. Any bytes must give sound sparse rows or an InputError.
#include "io/libsvm.hpp"

#include "harness.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  try {
    talweg::io::Input input(talweg::fuzz::as_text(bytes, size), "input");
    static_cast<void>(talweg::io::is_libsvm(input));
    talweg::io::LibsvmReader reader(std::move(input));
    for (talweg::io::SparseRows rows; reader.next(rows, 7);) {
      if (rows.starts.size() != rows.labels.size() + 1 || rows.indices.size() != rows.values.size())
        std::abort();
      for (std::size_t row = 0; row < rows.labels.size(); ++row) {
        std::int32_t previous = reader.has_index_zero() ? -1 : 0;
        for (std::int64_t k = rows.starts[row]; k < rows.starts[row + 1]; ++k) {
          if (rows.indices.at(k) <= previous || rows.indices[k] > reader.highest_index())
            std::abort();
          previous = rows.indices[k];
        }
      }
    }
  } catch (const talweg::InputError&) {
    return 0;
  }
  return 0;
}
