// Bindings for `talweg.fit` and its result.
#include "fit.hpp"

#include "fit/fitted.hpp"
#include "talweg/report.hpp"

namespace talweg::python {

FitCall::FitCall(nb::object source, nb::handle y, const nb::dict& given)
    : curve_owner(std::move(source)),
      curve(nb::cast<Curve&>(curve_owner)),
      keywords("fit", given),
      options(read_fit_options(keywords)) {
  keywords.finish();
  if (!y.is_none()) response.emplace(y, "y");
}

Data FitCall::data() const {
  Data all = curve.data();
  if (response) all.columns.push_back({"y", response->values});
  return all;
}

namespace {

FitResult run_fit(const FitCall& call) {
  const auto solve = [&] { return fit(call.model(), call.data(), call.options); };
  FitResult result = without_gil(solve);
  return call.curve.confirm(result.values()) ? std::move(result) : without_gil(solve);
}

nb::object fitted_rows(const FitCall& call, const FitResult& result) {
  return to_python(
      without_gil([&] { return curve_table(call.model(), call.data(), call.options, result); }));
}

const Bindings fit_bindings([](nb::module_& module) {
  nb::class_<FitCall>(module, "FitCall")
      .def(nb::init<nb::object, nb::handle, const nb::dict&>(), nb::arg(), nb::arg().none(),
           nb::arg())
      .def_ro("curve", &FitCall::curve_owner)
      .def("run", run_fit)
      .def("rows", fitted_rows);

  nb::class_<FitResult, Result>(module, "FitResult")
      .def_ro("model", &FitResult::model)
      .def_ro("points", &FitResult::points)
      .def_ro("degrees_of_freedom", &FitResult::degrees_of_freedom)
      .def_ro("reduced_chi_square", &FitResult::reduced_chi_square)
      .def_ro("r_squared", &FitResult::r_squared)
      .def_ro("aic", &FitResult::aic)
      .def_ro("bic", &FitResult::bic)
      .def_prop_ro("covariance",
                   [](const FitResult& result) {
                     return to_numpy(result.covariance,
                                     {result.parameters.size(), result.parameters.size()});
                   })
      .def_prop_ro("text", [](const FitResult& result) { return to_text(result); })
      .def_prop_ro("json", [](const FitResult& result) { return to_json(result); })
      .def("predict",
           [](const FitResult& result, nb::handle x) {
             const Array at(x, "x");
             return to_numpy(without_gil([&] { return result.predict(at.values); }), at.shape);
           })
      .def("predict_table", [](const FitResult& result, nb::handle table) {
        const Columns columns(table);
        return to_numpy(without_gil([&] { return result.predict(columns.data()); }));
      });
});

}  // namespace
}  // namespace talweg::python
