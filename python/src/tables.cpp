// Bindings for `talweg.read` and `talweg.simulate`, and quick looks at arrays.
#include <nanobind/ndarray.h>

#include <bit>
#include <cstdint>
#include <cstring>
#include <numeric>

#include "eval/kernels.hpp"
#include "io/columns.hpp"
#include "io/spellings.hpp"
#include "keywords.hpp"

namespace talweg::python {
namespace {

std::string as_string(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }
nb::bytes as_bytes(const std::string& text) { return nb::bytes(text.data(), text.size()); }

ReadOptions reading_options(const nb::dict& given) {
  Keywords keywords("read", given);
  ReadOptions options;
  keywords.finish(options);
  return options;
}

nb::object read_table(const nb::bytes& path, const nb::dict& given) {
  const ReadOptions options = reading_options(given);
  const std::string name = as_string(path);
  Table table = without_gil([&] { return read(name, options); });
  FileSpellings spellings = {table.spellings, given};
  nb::object made = to_python(std::move(table));
  if (spellings.file) made.attr("_spellings") = std::move(spellings);
  return made;
}

// The numbers in one row, their shape, and the axis of the curves.
nb::tuple read_whole_array(const nb::bytes& path) {
  const std::string name = as_string(path);
  NumberArray array = without_gil([&] { return read_array(name); });
  return nb::make_tuple(adopt(std::move(array.values)), array.shape, array.curve_axis);
}

// The place of the column `by`, and its values and levels as labels; or None if its numbers serve.
nb::object restored_labels(nb::handle table, const std::string& by, bool always) {
  const Columns columns(table);
  Data data = columns.data();
  const std::size_t place = *chosen_column(data, by, "by");
  if (!without_gil([&] { return io::restore_labels(data, place, always); })) return nb::none();
  const ColumnView& labels = data.columns[place];
  return nb::make_tuple(place, to_numpy(labels.values),
                        std::vector(labels.levels.begin(), labels.levels.end()));
}

nb::tuple state_of(const FileSpellings& kept) {
  const io::Replay& replay = kept.file->replay;
  return nb::make_tuple(
      as_bytes(replay.name), replay.bytes ? nb::object(as_bytes(*replay.bytes)) : nb::none(),
      as_bytes(replay.path), replay.stamp, kept.keywords, kept.file->names, kept.file->rows);
}

void restore_state(FileSpellings& kept, const nb::tuple& state) {
  const auto text = [&](int k) { return as_string(nb::cast<nb::bytes>(state[k])); };
  const io::Replay replay = {text(0),
                             state[1].is_none() ? nullptr : std::make_shared<std::string>(text(1)),
                             text(2), nb::cast<std::string>(state[3])};
  const auto keywords = nb::cast<nb::dict>(state[4]);
  new (&kept)
      FileSpellings{std::make_shared<io::Spellings>(replay, reading_options(keywords),
                                                    nb::cast<std::vector<std::string>>(state[5]),
                                                    nb::cast<std::size_t>(state[6])),
                    keywords};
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
  nb::class_<FileSpellings>(module, "Spellings")
      .def("__getstate__", state_of)
      .def("__setstate__", restore_state);
  module.def("read", read_table);
  module.def("read_array", read_whole_array);
  module.def("restored_labels", restored_labels);
  module.def("simulate", simulate_table);
});

}  // namespace
}  // namespace talweg::python
