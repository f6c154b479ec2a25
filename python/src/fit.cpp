// Bindings for `talweg.fit`.
#include "fit.hpp"

#include <algorithm>
#include <iterator>

#include "fit/predict/fitted.hpp"
#include "problem/curve/problem.hpp"
#include "talweg/report.hpp"

namespace talweg::python {

FitCall::FitCall(nb::object source, nb::handle y, const nb::dict& given, nb::handle others)
    : curve_owner(std::move(source)), curve(nb::cast<Curve&>(curve_owner)), keywords("fit", given) {
  keywords.finish_fit(options);
  if (options.range && options.x.empty()) options.x = curve.axis_name();
  if (!y.is_none()) curve.expect_shape(response.emplace(y, "y").shape);
  if (!others.is_none()) other_columns.emplace(others);
}

Data FitCall::data() const {
  Data all = curve.data();
  if (response) all.columns.push_back({"y", response->values});
  if (other_columns)
    std::ranges::copy(other_columns->data().columns, std::back_inserter(all.columns));
  return all;
}

FitResult FitCall::solve() const {
  FitResult result = without_gil([&] { return fit(model(), data(), options); });
  // If the function raises everywhere, the search for a start has hidden that.
  if (result.status == Status::not_finite && result.prepared->callback)
    (void)curve_table(model(), data(), options, result);
  return result;
}

bool FitCall::confirm(const FitResult& result) const {
  const auto sound = std::ranges::find(result.groups, Status::converged, &FitResult::status);
  const bool grouped = !result.groups.empty();
  const std::vector<double> values = (!grouped                       ? result
                                      : sound != result.groups.end() ? *sound
                                                                     : result.groups[0])
                                         .values();
  if (!curve.confirm(values)) return false;
  if (!grouped) return result.points == curve.data().rows() || curve.confirm_apart(values, {});
  const Data all = data();
  const ColumnIndex by = chosen_column(all, options.by, "by");
  return !by || curve.confirm_apart(values, all.columns[*by].values);
}

FitResult FitCall::run() const {
  while (true) {
    try {
      FitResult result = solve();
      if (confirm(result)) return result;
    } catch (const nb::python_error&) {
      throw;
    } catch (const std::exception&) {
      if (!curve.retry_with_all_rows()) throw;
    }
  }
}

namespace {

// The columns that a formula in one predictor would take as x, y, sigma, weights and by.
nb::tuple columns_taken(const std::string& formula, nb::handle table, const nb::dict& given) {
  Keywords keywords("fit", given);
  FitOptions options;
  keywords.finish(options);
  const Columns columns(table);
  const FitProblem problem = set_up(Model(formula), columns.data(), options);
  const PreparedModel& bound = *problem.prepared;
  const ColumnIndex x = bound.predictors.empty() ? ColumnIndex() : bound.predictors[0].column;
  return nb::make_tuple(x, bound.axes.y, bound.noise.sigma, bound.noise.weights,
                        chosen_column(columns.data(), options.by, "by"));
}

const Bindings fit_bindings([](nb::module_& module) {
  nb::class_<FitCall>(module, "FitCall", collectable<FitCall>())
      .def(nb::init<nb::object, nb::handle, const nb::dict&, nb::handle>(), nb::arg(),
           nb::arg().none(), nb::arg(), nb::arg("others") = nb::none())
      .def_ro("curve", &FitCall::curve_owner)
      .def("run", &FitCall::run);
  module.def("columns_taken", columns_taken);
});

}  // namespace
}  // namespace talweg::python
