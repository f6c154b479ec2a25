// Bindings for saved fits.
#include "report/saved.hpp"

#include "core/output_file.hpp"
#include "module.hpp"
#include "talweg/report.hpp"

namespace talweg::python {
namespace {

const Bindings saved_bindings([](nb::module_& module) {
  module.def("fit_from_json", fit_from_json);
  module.def("saved_fit", report::saved_fit);
  module.def("saved_kind", report::saved_kind);
  module.def("read_saved", report::read_saved);
  module.def("write_saved", write_file);
});

}  // namespace
}  // namespace talweg::python
