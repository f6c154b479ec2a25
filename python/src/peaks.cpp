// Bindings for `talweg.peaks` and its result.
#include "talweg/peaks.hpp"

#include "keywords.hpp"
#include "peaks/curves.hpp"
#include "report/saved.hpp"
#include "results.hpp"

namespace talweg::python {
namespace {

struct PeaksCall {
  PeaksCall(nb::handle table, const nb::dict& given) : columns(table), keywords("peaks", given) {
    keywords.finish_fit(options.fit, options);
  }

  Columns columns;
  Keywords keywords;
  PeaksOptions options;
};

nb::list peak_rows(const PeaksResult& result) {
  return list_of(result.peaks, [](const Peak& peak) {
    return nb::make_tuple(exposed(peak.estimates()), peak.formula);
  });
}

const Bindings peaks_bindings([](nb::module_& module) {
  const auto album_of = [](const PeaksCall& call, const PeaksResult& result) {
    return album(call.columns.data(), call.options.fit, result);
  };
  nb::class_<PeaksCall>(module, "PeaksCall")
      .def(nb::init<nb::handle, const nb::dict&>())
      .def("album", album_of, nb::keep_alive<0, 1>(), nb::keep_alive<0, 2>())
      .def("run", [](const PeaksCall& call) {
        return without_gil([&] { return peaks(call.columns.data(), call.options); });
      });

  bind_report<PeaksResult, FitResult>(module, "PeaksResult")
      .def_prop_ro("peaks", peak_rows)
      .def_prop_ro("shape", [](const PeaksResult& result) { return to_string(result.shape); })
      .def_prop_ro("baseline", [](const PeaksResult& result) { return to_string(result.baseline); })
      .def_ro("criterion", &PeaksResult::criterion)
      .def_ro("baseline_formula", &PeaksResult::baseline_formula);

  module.def("saved_peaks", report::saved_peaks);
  module.def("term_values", [](const FitResult& result, const std::string& formula, nb::handle x) {
    const Array at(x, "x");
    return to_numpy(term_values(result, formula, at.values), at.shape);
  });
});

}  // namespace
}  // namespace talweg::python
