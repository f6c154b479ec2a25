// Bindings for `talweg.read` and `talweg.simulate`, and quick looks at arrays.
#include <nanobind/ndarray.h>

#include <bit>
#include <cstdint>
#include <cstring>
#include <numeric>

#include "eval/kernels.hpp"
#include "io/read_grouped.hpp"
#include "keywords.hpp"

namespace talweg::python {
namespace {

// `contents` are the file's, if they are already in memory.
nb::object read_table(const nb::bytes& path, const nb::dict& given, const std::string& by,
                      const std::optional<nb::bytes>& contents) {
  Keywords keywords("read", given);
  ReadOptions options;
  keywords.finish(options);
  const std::string name(path.c_str(), path.size());
  std::optional<std::string_view> bytes;
  if (contents) bytes.emplace(contents->c_str(), contents->size());
  return to_python(without_gil([&] {
    return read_grouped(bytes ? io::Input(*bytes, name) : io::Input(name), options, by);
  }));
}

ColumnIndex grouping_column(nb::handle table, const std::string& by) {
  return chosen_column(Columns(table).data(), by, "by");
}

nb::object simulate_table(const std::string& formula, const nb::dict& given) {
  Keywords keywords("simulate", given);
  SimulateOptions options;
  keywords.finish(options);
  return to_python(without_gil([&] { return simulate(formula, options); }));
}

bool holds_no_gaps(const Array& array) {
  return reductions().all_above(array.values.data(), array.size(), -infinity);
}

// Each step is one to one, so a change to any single word shows. The lanes hide its latency.
std::uint64_t checksum(
    const nb::ndarray<const std::uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>& bytes) {
  using Lanes = std::array<std::uint64_t, 4>;
  const auto mixed = [](std::uint64_t sum, std::uint64_t word) {
    return std::rotl((sum ^ word) * 0x9E3779B97F4A7C15, 29);
  };
  Lanes sums = {};
  const std::size_t size = bytes.size();
  const auto add = [&](std::size_t at, std::size_t count) {
    Lanes words = {};
    std::memcpy(words.data(), bytes.data() + at, count);
    for (std::size_t k = 0; k < sums.size(); ++k) sums[k] = mixed(sums[k], words[k]);
  };
  std::size_t at = 0;
  for (; at + sizeof sums <= size; at += sizeof sums) add(at, sizeof sums);
  if (at < size) add(at, size - at);
  return std::accumulate(sums.begin(), sums.end(), std::uint64_t{size}, mixed);
}

const Bindings table_bindings([](nb::module_& module) {
  module.def(
      "holds_doubles", [](nb::handle numbers) { return Array().view(numbers); }, nb::arg().none());
  module.def("all_finite", [](nb::handle numbers) { return holds_no_gaps(Array(numbers)); });
  module.def(
      "holds_finite_doubles",
      [](nb::handle numbers) {
        Array array;
        return array.view(numbers) && array.size() > 0 && holds_no_gaps(array);
      },
      nb::arg().none());
  module.def("checksum", checksum);
  module.attr("most_copied") = most_copied;
  module.def("read", read_table, nb::arg(), nb::arg(), nb::arg(), nb::arg("contents") = nb::none());
  module.def("grouping_column", grouping_column);
  module.def("simulate", simulate_table);
});

}  // namespace
}  // namespace talweg::python
