// Bindings for `talweg.read` and `talweg.simulate`.
#include "eval/kernels.hpp"
#include "io/read_grouped.hpp"
#include "keywords.hpp"

namespace talweg::python {
namespace {

nb::object read_table(const nb::bytes& path, const nb::dict& given, const std::string& by) {
  Keywords keywords("read", given);
  ReadOptions options;
  keywords.finish(options);
  const std::string name(path.c_str(), path.size());
  return to_python(without_gil([&] { return read_grouped(name, options, by); }));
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
  module.def("read", read_table);
  module.def("simulate", simulate_table);
});

}  // namespace
}  // namespace talweg::python
