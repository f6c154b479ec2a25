// A model from Python, a formula or a function, together with the columns that it reads.
#include "curve.hpp"

#include <algorithm>

#include "core/fail.hpp"

namespace talweg::python {

Curve::Curve(const std::string& formula, nb::handle table) : model_(formula), columns_(table) {}

Curve::Curve(nb::object function, nb::object x, std::size_t rows,
             std::vector<std::string> parameters)
    : function_(std::move(function)),
      x_(std::move(x)),
      rows_(rows),
      parameters_(std::move(parameters)) {
  columns_.add("x", Array(x_, "x"));
  use_callback("it was not traced");
}

void Curve::use_callback(std::string reason) {
  reason_ = std::move(reason);
  const auto values = [function = nb::handle(function_)](std::span<const double> x,
                                                         std::span<const double> p,
                                                         std::span<double> out) {
    const nb::gil_scoped_acquire held;
    const Array result(function(to_numpy(x), *to_numpy(p)), "the model's value");
    if (result.size() != out.size())
      fail("the model gives {} values for {} rows", result.size(), out.size());
    std::ranges::copy(result.values, out.begin());
  };
  model_.emplace(Callback{.parameters = parameters_, .values = values});
}

bool Curve::confirm(std::span<const double> /*values*/) { return true; }

const char* Curve::evaluation() const { return function_.is_valid() ? "callback" : "formula"; }

const Bindings curve_bindings([](nb::module_& module) {
  nb::class_<Curve>(module, "Curve")
      .def(nb::init<const std::string&, nb::handle>())
      .def(nb::init<nb::object, nb::object, std::size_t, std::vector<std::string>>())
      .def("confirm",
           [](Curve& curve, nb::handle values) { return curve.confirm(Array(values).values); })
      .def_prop_ro("evaluation", &Curve::evaluation)
      .def_prop_ro("reason", &Curve::reason);
});

}  // namespace talweg::python
