// Arrays whose curves run along any axis, in a file and in memory.
#include "io/array.hpp"

#include <cstdint>
#include <numeric>

#include "io/reading.hpp"
#include "talweg/batch.hpp"

namespace talweg::io {
namespace {

TEST(Array, WithAnAxisMovedLastIsYieldedInThatOrderOverSeveralSlabs) {
  constexpr std::size_t points = 3;
  constexpr std::size_t inner = 1100UL * 1300;
  std::vector<std::uint32_t> items(points * inner);
  std::iota(items.begin(), items.end(), 0);
  const std::string header = "{'descr': '=u4', 'fortran_order': False, 'shape': (3, 1100, 1300)}\n";
  const std::string bytes =
      std::string("\x93NUMPY\x01") + '\0' + static_cast<char>(header.size()) + '\0' + header +
      std::string(reinterpret_cast<const char*>(items.data()), 4 * items.size());
  ArrayReader reader{Input(bytes, "sample")};
  reader.move_last(0);
  Values values(items.size());
  ASSERT_EQ(reader.read(values), items.size());
  std::size_t wrong = 0;
  for (std::size_t k = 0; k < values.size(); ++k)
    wrong += static_cast<std::size_t>(values[k]) != k % points * inner + k / points ? 1 : 0;
  EXPECT_EQ(wrong, 0U);
}

TEST(Array, InMemoryIsFittedAlongTheAxisThatIsAskedFor) {
  const Values x = {1, 2, 3};
  const Values curves = {1, 2, 2, 4, 3, 6, 3, 4, 6, 8, 9, 12};
  const BatchData data = {.points = 3, .columns = {{"x", x}}, .response = curves, .shape = {2, 2}};
  const BatchResult result = fit_batch("a*x", data, {}, {.axis = 1});
  for (std::size_t k = 0; k < 4; ++k) EXPECT_NEAR(result["a"].values[k], k + 1.0, 1e-9);
}

}  // namespace
}  // namespace talweg::io
