// Bindings for `talweg.root`.
#include "talweg/root.hpp"

#include "objective.hpp"

namespace talweg::python {
namespace {

// `equations` is a Code, or a list of formulas.
RootResult find_root(nb::handle equations, const nb::dict& given) {
  Keywords keywords("root", given);
  RootOptions options;
  std::optional<Columns> data;
  read_shared_options(keywords, options, data);
  if (std::string method; keywords.read("method", method)) options.method = root_method_named(method);
  keywords.finish();
  const auto solve = [&](const Equations& stated) { return without_gil([&] { return root(stated, options); }); };
  if (!nb::isinstance<Code>(equations)) return solve(nb::cast<std::vector<std::string>>(equations));
  Code& code = nb::cast<Code&>(equations);
  if (code.traced() && code.confirm(code.start())) {
    RootResult result = solve(code.replayed());
    if (code.confirm(result.x, result.residuals)) return result;
  }
  return solve(code.vector_callbacks());
}

const Bindings root_bindings([](nb::module_& module) {
  nb::class_<RootResult, Result>(module, "RootResult")
      .def_prop_ro("residuals", [](const RootResult& result) { return to_numpy(result.residuals); })
      .def_prop_ro("trace", [](const RootResult& result) { return trace_arrays(result.trace); })
      .def_prop_ro("text", [](const RootResult& result) { return to_text(result); })
      .def_prop_ro("json", [](const RootResult& result) { return to_json(result); });
  module.def("root", find_root);
});

}  // namespace
}  // namespace talweg::python
