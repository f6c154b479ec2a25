// The Python type of a tracer, and its quick paths: arithmetic on doubles of one shape, and an
// element or a slice of a vector.
#include <algorithm>
#include <array>
#include <unordered_map>

#include "expr/operations.hpp"
#include "tracer.hpp"

namespace talweg::python {
namespace {

// Beyond this, a function is looping over its data, and compiling it would take longer than it
// saves.
constexpr std::size_t most_traced_nodes = 200'000;

struct Ufunc {
  const char* name;
  Op op;
  bool swapped = false;
};

// Those whose NumPy or SciPy name is not that of the operation.
constexpr auto renamed_ufuncs = std::to_array<Ufunc>({
    {"negative", Op::negate},
    {"power", Op::pow},
    {"float_power", Op::pow},
    {"absolute", Op::abs},
    {"fabs", Op::abs},
    {"minimum", Op::min},
    {"maximum", Op::max},
    {"less_equal", Op::at_most},
    {"not_equal", Op::unequal},
    {"greater", Op::less, true},
    {"greater_equal", Op::at_most, true},
    {"logical_and", Op::both},
    {"logical_or", Op::either},
    {"arcsin", Op::asin},
    {"arccos", Op::acos},
    {"arctan", Op::atan},
    {"arctan2", Op::atan2},
    {"arcsinh", Op::asinh},
    {"arccosh", Op::acosh},
    {"arctanh", Op::atanh},
    {"gammaln", Op::lgamma},
    {"remainder", Op::mod},
    {"true_divide", Op::divide},
});

std::optional<Ufunc> known_ufunc(nb::handle ufunc) {
  static std::unordered_map<PyObject*, Ufunc> known;
  if (const auto found = known.find(ufunc.ptr()); found != known.end()) return found->second;
  const auto named = operation_named(nb::cast<std::string>(nb::getattr(ufunc, "__name__")));
  if (!named || !nb::cast<bool>(tracing("is_standard")(ufunc))) return {};
  return known[ufunc.inc_ref().ptr()] = {nullptr, named->first, named->second};
}

PyTypeObject* tracer_type = nullptr;
PyObject* untraceable_type = nullptr;

const Tracer& tracer_in(nb::handle self) {
  const Tracer* tracer = as_tracer(self);
  if (tracer == nullptr) throw nb::next_overload();
  return *tracer;
}

// The operands of one operation, as far as the quick path can take them.
struct QuickOperands {
  // False for anything but a number, an ndarray of doubles or a tracer, or for another shape.
  bool add(nb::handle value, bool is_condition) {
    const Tracer* tracer = as_tracer(value);
    if (tracer != nullptr && !tracer->wrapped.is_valid()) {
      if (tracer->recording != recording || !takes_shape(tracer->shape)) return false;
      has_double = has_double || (!is_condition && (tracer->kind == 'f' || tracer->kind == 'c'));
      are_conditions = are_conditions && tracer->kind == 'b';
      ordered = ordered && (tracer->shape.empty() || tracer->is_in_order());
      values[count++] = tracer->value();
      return true;
    }
    are_conditions = false;
    Graph& graph = recording->graph;
    const bool is_whole = PyLong_CheckExact(value.ptr());
    has_double = has_double || !(is_condition || is_whole);
    if (is_whole || PyFloat_Check(value.ptr())) {
      values[count++] = {graph.constant(nb::cast<double>(value))};
    } else if (PyComplex_Check(value.ptr())) {
      values[count++] = {graph.constant(PyComplex_RealAsDouble(value.ptr())),
                         graph.constant(PyComplex_ImagAsDouble(value.ptr()))};
    } else {
      Array array;
      if (!array.view(tracer != nullptr ? nb::handle(tracer->wrapped) : value) ||
          !takes_shape(array.shape))
        return false;
      values[count++] = {recording->capture(array)};
    }
    return true;
  }

  bool takes_shape(const Shape& other) {
    if (shape.empty()) shape = other;
    return other.empty() || other == shape;
  }

  const std::shared_ptr<Recording>& recording;
  std::array<ComplexNode, 3> values = {};
  std::size_t count = 0;
  Shape shape = {};
  bool has_double = false;
  bool are_conditions = true;
  bool ordered = true;
};

// The operation, if NumPy would do it in doubles and broadcast nothing but scalars.
std::optional<Tracer> apply_quickly(Op op, std::span<const nb::handle> operands) {
  const std::shared_ptr<Recording>& recording = current_recording();
  const auto is_symbolic = [](nb::handle operand) {
    return as_tracer(operand) != nullptr && as_tracer(operand)->is_symbolic();
  };
  if (!recording || std::ranges::none_of(operands, is_symbolic)) return {};
  if (recording->graph.size() > most_traced_nodes)
    recording->refuse("it takes too many steps on single numbers, for which arrays are traced");
  QuickOperands in = {recording};
  for (const nb::handle operand : operands) {
    if (!in.add(operand, op == Op::where && in.count == 0)) return {};
  }
  const auto& [a, b, c] = in.values;
  const bool always_has_rule = op <= Op::pow || op == Op::exp || op == Op::sqrt || op == Op::abs;
  const bool is_logic = op == Op::both || op == Op::either;
  if (!(is_logic ? in.are_conditions : in.has_double) ||
      ((a.imag || b.imag || c.imag) && !always_has_rule))
    return {};
  Tracer result(recording, make_complex(recording->graph, op, a, b, c), std::move(in.shape));
  if (op >= Op::less && op <= Op::either) result.kind = 'b';
  result.parts[0]->ordered = result.parts[0]->ordered || in.ordered;
  return result;
}

// Python's `sum` adds elements one by one, from 0. While they are neighbours, that stays one node.
std::optional<Tracer> add_elements(nb::handle a, nb::handle b) {
  const auto pending = [](nb::handle value) {
    const Tracer* tracer = as_tracer(value);
    const bool usable = tracer != nullptr && tracer->is_scalar && tracer->kind == 'f' &&
                        tracer->recording == current_recording();
    return usable ? tracer->parts[0]->pending_sum() : std::nullopt;
  };
  const auto next = pending(b);
  if (!next) return {};
  Tracer total = *as_tracer(b);
  if (PyLong_CheckExact(a.ptr()) && PyObject_IsTrue(a.ptr()) == 0) return total;
  const auto so_far = pending(a);
  if (!so_far || so_far->first.node != next->first.node ||
      std::cmp_not_equal(so_far->first.row + so_far->second, next->first.row))
    return {};
  total.parts[0] = std::make_shared<Storage>(total.recording->graph, so_far->first,
                                             so_far->second + next->second);
  return total;
}

nb::object operate(const Ufunc& ufunc, std::span<const nb::handle> operands) {
  std::optional<Tracer> result =
      ufunc.op == Op::add ? add_elements(operands[0], operands[1]) : std::nullopt;
  if (!result && ufunc.swapped)
    result = apply_quickly(ufunc.op, std::array{operands[1], operands[0]});
  if (!result && !ufunc.swapped) result = apply_quickly(ufunc.op, operands);
  if (result) return to_python(std::move(*result));
  const nb::object inputs =
      operands.size() == 1 ? nb::make_tuple(operands[0]) : nb::make_tuple(operands[0], operands[1]);
  static const nb::handle numpy_names = imported("numpy", "__dict__");
  return tracing("array_ufunc")(numpy_names[ufunc.name], "__call__", inputs, nb::dict());
}

nb::object array_ufunc(nb::handle /*self*/, nb::handle ufunc, nb::handle method,
                       const nb::args& inputs, const nb::kwargs& keywords) {
  const std::optional<Ufunc> known = known_ufunc(ufunc);
  if (known && keywords.empty() &&
      PyUnicode_CompareWithASCIIString(method.ptr(), "__call__") == 0 &&
      std::cmp_equal(inputs.size(), describe(known->op).arity)) {
    std::array<nb::handle, 3> operands;
    for (std::size_t k = 0; k < inputs.size(); ++k)
      operands[known->swapped ? 1 - k : k] = inputs[k];
    if (auto result = apply_quickly(known->op, std::span(operands).first(inputs.size())))
      return to_python(std::move(*result));
  }
  // A refusal passes through as Python's own error, in a tenth of the time that C++ would take.
  return nb::steal(PyObject_CallFunctionObjArgs(tracing("array_ufunc").ptr(), ufunc.ptr(),
                                                method.ptr(), inputs.ptr(), keywords.ptr(),
                                                nullptr));
}

nb::object get_item(nb::handle object, nb::handle key) {
  const Tracer& self = tracer_in(object);
  if (self.shape.size() == 1 && self.is_symbolic()) {
    if (PySlice_Check(key.ptr())) return to_python(self.view(self.place_array()[key]));
    const auto length = static_cast<std::ptrdiff_t>(self.shape[0]);
    std::ptrdiff_t index = 0;
    if (PyLong_CheckExact(key.ptr()) && nb::try_cast(key, index) && index >= -length &&
        index < length) {
      ++self.recording->reads_across_rows;
      const std::ptrdiff_t place = self.places.is_valid()
                                       ? nb::cast<std::ptrdiff_t>(self.places[key])
                                       : (index + length) % length;
      Tracer element = self.element(static_cast<std::int32_t>(place));
      if (element.varies()) return to_python(std::move(element));
      if (self.kind == 'f') {
        const auto [node, row] = element.parts[0]->at(*self.recording, 0);
        return to_numpy(self.recording->numbers(node).values.subspan(row, 1))[0];
      }
    }
  }
  return tracing("get_item")(object, key);
}

// Arithmetic is most of a trace, and a slot is called in half the time of a method.
template <Op Operation>
PyObject* arithmetic(PyObject* a, PyObject* b) noexcept {
  try {
    const char* name = Operation == Op::pow ? "power" : describe(Operation).name.data();
    return operate({name, Operation}, std::array<nb::handle, 2>{a, b}).release().ptr();
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::exception& error) {
    PyErr_SetString(untraceable_type, error.what());
  }
  return nullptr;
}

PyObject* power(PyObject* a, PyObject* b, PyObject* modulus) {
  return modulus == Py_None ? arithmetic<Op::pow>(a, b) : Py_NewRef(Py_NotImplemented);
}

// So that `isinstance` answers as it does in a real call. Compiled code asks for the true type.
PyObject* class_in_real_call(PyObject* self, void* /*unused*/) {
  return PyObject_GetAttrString(self, "_real_class");
}

std::array<PyGetSetDef, 2> class_attribute = {{{"__class__", class_in_real_call}}};

const std::array<PyType_Slot, 7> tracer_slots = {
    {{Py_nb_add, reinterpret_cast<void*>(arithmetic<Op::add>)},
     {Py_nb_subtract, reinterpret_cast<void*>(arithmetic<Op::subtract>)},
     {Py_nb_multiply, reinterpret_cast<void*>(arithmetic<Op::multiply>)},
     {Py_nb_true_divide, reinterpret_cast<void*>(arithmetic<Op::divide>)},
     {Py_nb_power, reinterpret_cast<void*>(power)},
     {Py_tp_getset, class_attribute.data()}}};

void bind_operators(nb::class_<Tracer>& type) {
  const auto binary = [&](const char* name, Ufunc ufunc) {
    type.def(
        name, [ufunc](nb::handle a, nb::handle b) { return operate(ufunc, std::array{a, b}); },
        nb::arg().none());
  };
  binary("__lt__", {"less", Op::less});
  binary("__le__", {"less_equal", Op::at_most});
  binary("__gt__", {"greater", Op::less, true});
  binary("__ge__", {"greater_equal", Op::at_most, true});
  binary("__eq__", {"equal", Op::equal});
  binary("__ne__", {"not_equal", Op::unequal});
  binary("__and__", {"bitwise_and", Op::both});
  binary("__or__", {"bitwise_or", Op::either});
  type.def("__neg__", [](nb::handle a) { return operate({"negative", Op::negate}, {&a, 1}); });
  type.def("__abs__", [](nb::handle a) { return operate({"absolute", Op::abs}, {&a, 1}); });
  type.def("__array_ufunc__", array_ufunc);
  type.def("__getitem__", get_item, nb::arg().none());
}

const Bindings tracer_bindings([](nb::module_& module) {
  const nb::exception<Untraceable> refusal(module, "Untraceable", PyExc_TypeError);
  nb::class_<Tracer> type(module, "Tracer", nb::type_slots(tracer_slots.data()),
                          nb::is_weak_referenceable());
  untraceable_type = refusal.ptr();
  tracer_type = reinterpret_cast<PyTypeObject*>(type.ptr());
  bind_operators(type);
  bind_array_pieces(module, type);
  module.def("apply_quickly", [](std::string_view name, const nb::args& in) {
    const auto named = operation_named(name);
    const std::vector<nb::handle> operands(in.begin(), in.end());
    return named && !named->second ? apply_quickly(named->first, operands) : std::nullopt;
  });
});

}  // namespace

Tracer* as_tracer(nb::handle value) {
  return Py_TYPE(value.ptr()) == tracer_type ? nb::inst_ptr<Tracer>(value) : nullptr;
}

// As nb::cast, without looking the type up.
nb::object to_python(Tracer tracer) {
  nb::object made = nb::inst_alloc(tracer_type);
  new (nb::inst_ptr<Tracer>(made)) Tracer(std::move(tracer));
  nb::inst_mark_ready(made);
  return made;
}

std::optional<std::pair<Op, bool>> operation_named(std::string_view name) {
  for (const Ufunc& ufunc : renamed_ufuncs) {
    if (ufunc.name == name) return std::pair(ufunc.op, ufunc.swapped);
  }
  for (std::size_t code = 0; code < elementwise_count; ++code) {
    const auto op = static_cast<Op>(code);
    if (describe(op).name == name) return std::pair(op, false);
  }
  return {};
}

}  // namespace talweg::python
