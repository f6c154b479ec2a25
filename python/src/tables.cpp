// Bindings for `talweg.read` and `talweg.simulate`.
#include "eval/kernels.hpp"
#include "io/read_grouped.hpp"
#include "keywords.hpp"
#include "talweg/simulate.hpp"

namespace talweg::python {

ReadOptions read_reading_options(Keywords& keywords) {
  ReadOptions options;
  std::string mark;
  if (keywords.read("separator", mark)) options.separator = mark_named(mark);
  if (keywords.read("decimal", mark)) options.decimal = mark_named(mark);
  keywords.read("header", options.header);
  keywords.read("skip", options.skip);
  keywords.read("table", options.table);
  keywords.read("missing", options.missing);
  keywords.read("text", options.text);
  keywords.read("skip_bad_rows", options.skip_bad_rows);
  return options;
}

namespace {

nb::object read_table(const nb::bytes& path, const nb::dict& given) {
  Keywords keywords("read", given);
  const ReadOptions options = read_reading_options(keywords);
  std::string by;
  keywords.read("by", by);
  keywords.finish();
  const std::string name(path.c_str(), path.size());
  return to_python(without_gil([&] { return read_grouped(name, options, by); }));
}

nb::object simulate_table(const std::string& formula, const nb::dict& given) {
  Keywords keywords("simulate", given);
  SimulateOptions options;
  keywords.read("values", options.values);
  keywords.read("range", options.range);
  keywords.read("points", options.points);
  keywords.read("noise", options.noise);
  keywords.read("poisson", options.poisson);
  keywords.read("seed", options.seed);
  keywords.finish();
  return to_python(without_gil([&] { return simulate(formula, options); }));
}

bool holds_no_gaps(const Array& array) {
  return reductions().all_above(array.values.data(), array.size(), -infinity);
}

const Bindings table_bindings([](nb::module_& module) {
  module.attr("all_tables") = ReadOptions::all_tables;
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
  module.def("read", read_table);
  module.def("simulate", simulate_table);
});

}  // namespace
}  // namespace talweg::python
