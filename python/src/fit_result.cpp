// Bindings for the result of `talweg.fit`: its fields, predicting from it, saving and loading it.
#include "core/output_file.hpp"
#include "fit.hpp"
#include "fit/predict/predictor.hpp"
#include "report/saved.hpp"
#include "talweg/report.hpp"

namespace talweg::python {
namespace {

nb::dict outliers_by_row(const FitResult& result) {
  nb::dict outliers;
  for (const auto& [row, residual] : result.outliers) outliers[nb::int_(row)] = residual;
  return outliers;
}

nb::dict constraints_by_text(const FitResult& result) {
  nb::dict constraints;
  for (const FitConstraint& constraint : result.constraints)
    constraints[nb::cast(constraint.text)] = constraint.active;
  return constraints;
}

nb::list profile_tuples(const FitResult& result) {
  nb::list tuples;
  for (const Profile& profile : result.profiles)
    tuples.append(nb::make_tuple(profile.name, to_numpy(profile.values),
                                 to_numpy(profile.objective), profile.threshold));
  return tuples;
}

// `rows` is a FitCall, a table, or a function from the parameters to the curve's values.
nb::list band_arrays(const FitResult& result, nb::handle rows, std::optional<double> level) {
  const auto at = [&](const Data& data) {
    return without_gil([&] { return result.bands(data, level); });
  };
  const auto call = [&](std::span<const double> point) {
    return Array(rows(to_numpy(point))).copy();
  };
  const Bands bands = nb::isinstance<FitCall>(rows) ? at(nb::cast<const FitCall&>(rows).data())
                      : PyFunction_Check(rows.ptr())
                          ? opaque_bands(result, call, nullptr, level.value_or(result.level))
                          : at(Columns(rows).data());
  nb::list arrays;
  for (const auto& [name, field] : band_columns) arrays.append(to_numpy(bands.*field));
  return arrays;
}

const Bindings fit_result_bindings([](nb::module_& module) {
  nb::class_<FitResult, Result>(module, "FitResult")
      .def_ro("model", &FitResult::model)
      .def_ro("points", &FitResult::points)
      .def_ro("degrees_of_freedom", &FitResult::degrees_of_freedom)
      .def_ro("reduced_chi_square", &FitResult::reduced_chi_square)
      .def_ro("r_squared", &FitResult::r_squared)
      .def_ro("aic", &FitResult::aic)
      .def_ro("bic", &FitResult::bic)
      .def_prop_ro("predictors",
                   [](const FitResult& result) {
                     nb::list names;
                     for (const BoundName& predictor : result.prepared->predictors)
                       names.append(predictor.name);
                     return names;
                   })
      .def_ro("scatter", &FitResult::scatter)
      .def_ro("loss_scale", &FitResult::loss_scale)
      .def_ro("level", &FitResult::level)
      .def_ro("group", &FitResult::group)
      .def_ro("groups", &FitResult::groups)
      .def_prop_ro("outliers", outliers_by_row)
      .def_prop_ro("constraints", constraints_by_text)
      .def_prop_ro("profiles", profile_tuples)
      .def_prop_ro("covariance",
                   [](const FitResult& result) {
                     return to_numpy(result.covariance,
                                     {result.parameters.size(), result.parameters.size()});
                   })
      .def_prop_ro("text", [](const FitResult& result) { return to_text(result); })
      .def_prop_ro("json", [](const FitResult& result) { return to_json(result); })
      .def("bands", band_arrays, nb::arg(), nb::arg().none())
      .def("predict_table", [](const FitResult& result, nb::handle table) {
        const Columns columns(table);
        return to_numpy(without_gil([&] { return result.predict(columns.data()); }));
      });
  module.def("fit_from_json", fit_from_json);
  module.def("saved_fit", report::saved_fit);
  module.def("saved_kind", report::saved_kind);
  module.def("read_saved", report::read_saved);
  module.def("write_saved", write_file);
});

}  // namespace
}  // namespace talweg::python
