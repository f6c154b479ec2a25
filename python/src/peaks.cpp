// Bindings for `talweg.peaks` and its result.
#include "talweg/peaks.hpp"

#include "keywords.hpp"
#include "peaks/curves.hpp"
#include "results.hpp"
#include "talweg/pictures.hpp"

namespace talweg::python {
namespace {

PeaksOptions read_peaks_options(Keywords& keywords) {
  PeaksOptions options = {.fit = read_fit_options(keywords)};
  options.share.swap(options.fit.share);
  keywords.read("count", options.count);
  keywords.read("all_rows", options.all_rows);
  std::string name;
  if (keywords.read("shape", name)) options.shape = shape_named(name);
  if (keywords.read("baseline", name)) options.baseline = baseline_named(name);
  if (keywords.read("direction", name)) options.direction = direction_named(name);
  std::vector<double> doublet;
  if (keywords.read("doublet", doublet)) {
    if (doublet.empty() || doublet.size() > 2)
      throw nb::type_error("doublet must be a splitting, or (splitting, ratio)");
    options.doublet = {doublet[0], doublet.size() == 2 ? std::optional(doublet[1]) : std::nullopt};
  }
  keywords.finish();
  return options;
}

struct PeaksCall {
  PeaksCall(nb::handle table, const nb::dict& given)
      : columns(table), keywords("peaks", given), options(read_peaks_options(keywords)) {}

  Columns columns;
  Keywords keywords;
  PeaksOptions options;
};

nb::list peak_rows(const PeaksResult& result) {
  nb::list rows;
  for (const Peak& peak : result.peaks)
    rows.append(nb::make_tuple(estimate_tuples(peak.estimates()), peak.formula));
  return rows;
}

const Bindings peaks_bindings([](nb::module_& module) {
  nb::class_<PeaksCall>(module, "PeaksCall")
      .def(nb::init<nb::handle, const nb::dict&>())
      .def("run",
           [](const PeaksCall& call) {
             return without_gil([&] { return peaks(call.columns.data(), call.options); });
           })
      .def("rows", [](const PeaksCall& call, const PeaksResult& result) {
        return to_python(without_gil(
            [&] { return peak_curves_table(call.columns.data(), call.options, result); }));
      });

  nb::class_<PeaksResult, FitResult>(module, "PeaksResult")
      .def_prop_ro("peaks", peak_rows)
      .def_prop_ro("shape", [](const PeaksResult& result) { return to_string(result.shape); })
      .def_prop_ro("baseline", [](const PeaksResult& result) { return to_string(result.baseline); })
      .def_ro("criterion", &PeaksResult::criterion)
      .def_prop_ro("text", [](const PeaksResult& result) { return to_text(result); })
      .def_prop_ro("json", [](const PeaksResult& result) { return to_json(result); })
      .def_ro("baseline_formula", &PeaksResult::baseline_formula);

  module.def("term_values", [](const FitResult& result, const std::string& formula, nb::handle x) {
    const Array at(x, "x");
    return to_numpy(term_values(result, formula, at.values), at.shape);
  });
  module.def(
      "album",
      [](const PeaksResult& result, const PeaksCall& call) {
        return album(call.columns.data(), call.options.fit, result);
      },
      nb::keep_alive<0, 1>(), nb::keep_alive<0, 2>());
});

}  // namespace
}  // namespace talweg::python
