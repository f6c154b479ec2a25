// The Python type of a tracer: its operators, NumPy's ufuncs, and the pieces that
// talweg/_tracing.py builds the rest of NumPy from.
#include <algorithm>
#include <array>
#include <unordered_map>

#include "expr/functions.hpp"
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
    {"true_divide", Op::divide},
});

std::optional<Ufunc> ufunc_named(std::string_view name) {
  for (const Ufunc& ufunc : renamed_ufuncs) {
    if (ufunc.name == name) return ufunc;
  }
  for (std::size_t code = 0; code < elementwise_count; ++code) {
    if (describe(static_cast<Op>(code)).name == name) return Ufunc{nullptr, static_cast<Op>(code)};
  }
  return {};
}

std::optional<Ufunc> known_ufunc(nb::handle ufunc) {
  static std::unordered_map<PyObject*, Ufunc> known;
  if (const auto found = known.find(ufunc.ptr()); found != known.end()) return found->second;
  const std::optional<Ufunc> named =
      ufunc_named(nb::cast<std::string_view>(nb::getattr(ufunc, "__name__")));
  if (named) known.emplace(ufunc.inc_ref().ptr(), *named);
  return named;
}

PyTypeObject* tracer_type = nullptr;

Tracer* as_tracer(nb::handle value) {
  return Py_TYPE(value.ptr()) == tracer_type ? nb::inst_ptr<Tracer>(value) : nullptr;
}

// As nb::cast, without looking the type up.
nb::object wrapped(Tracer tracer) {
  nb::object made = nb::inst_alloc(tracer_type);
  new (nb::inst_ptr<Tracer>(made)) Tracer(std::move(tracer));
  nb::inst_mark_ready(made);
  return made;
}

Tracer& tracer_in(nb::handle self) {
  Tracer* tracer = as_tracer(self);
  if (tracer == nullptr) throw nb::next_overload();
  return *tracer;
}

// A number, a plain array of real numbers, or a tracer of this recording that is one node.
// With `whole`, an element stands for the vector that it came from.
std::optional<Tracer> as_operand(const std::shared_ptr<Recording>& recording, nb::handle value,
                                 bool whole = false) {
  if (Tracer* tracer = as_tracer(value)) {
    if (tracer->recording != recording || tracer->blocks.is_valid()) return {};
    if (auto origin = whole ? tracer->origin() : std::nullopt) return std::move(origin->first);
    return *tracer;
  }
  if (PyFloat_Check(value.ptr()) || PyLong_Check(value.ptr())) {
    Tracer number(recording, recording->graph.constant(nb::cast<double>(value)));
    number.logical = PyBool_Check(value.ptr());
    return number;
  }
  if (!is_ndarray(value)) return {};
  const nb::object kind = value.attr("dtype").attr("kind");
  const char letter = nb::cast<std::string_view>(kind)[0];
  if (std::string_view("biuf").find(letter) == std::string_view::npos) return {};
  Tracer array(recording, recording->capture(value), nb::cast<Shape>(value.attr("shape")));
  array.logical = letter == 'b';
  return array;
}

// The index that all operands have in their vectors, if each is such an element or else a number.
std::optional<std::size_t> common_index(std::span<const nb::handle> operands) {
  std::optional<std::pair<Tracer, std::size_t>> common;
  for (const nb::handle operand : operands) {
    const Tracer* tracer = as_tracer(operand);
    if (tracer == nullptr ? is_ndarray(operand) : !tracer->shape.empty()) return {};
    auto origin = tracer != nullptr ? tracer->origin() : std::nullopt;
    if (!origin) continue;
    if (common && (common->second != origin->second || common->first.shape != origin->first.shape))
      return {};
    common = std::move(origin);
  }
  return common ? std::optional(common->second) : std::nullopt;
}

// The operation, if its operands need no broadcasting other than of scalars.
std::optional<Tracer> apply(const Tracer& any, Op op, std::span<const nb::handle> operands) {
  Recording& recording = *any.recording;
  if (!recording.open) return {};
  if (recording.graph.size() > most_traced_nodes)
    recording.refuse("it takes too many steps on single numbers");
  std::array<NodeId, 3> in = {};
  Shape shape;
  bool all_logical = true;
  // NumPy takes a list of vectors apart into elements. Working on their vectors lets `rejoined`
  // undo that.
  const bool has_element = std::ranges::any_of(operands, [](nb::handle operand) {
    return as_tracer(operand) != nullptr && as_tracer(operand)->is_elements();
  });
  const std::optional<std::size_t> index = has_element ? common_index(operands) : std::nullopt;
  for (std::size_t k = 0; k < operands.size(); ++k) {
    Tracer* operand = as_tracer(operands[k]);
    std::optional<Tracer> converted;
    if (operand == nullptr || index || operand->recording != any.recording ||
        operand->blocks.is_valid()) {
      converted = as_operand(any.recording, operands[k], index.has_value());
      operand = converted ? &*converted : nullptr;
    }
    if (operand == nullptr ||
        (!shape.empty() && !operand->shape.empty() && shape != operand->shape))
      return {};
    if (shape.empty()) shape = operand->shape;
    all_logical = all_logical && (operand->logical || (op == Op::where && k == 0));
    in[k] = operand->node();
  }
  if (all_logical && op == Op::add) op = Op::either;
  Tracer result(any.recording, recording.graph.make(op, in[0], in[1], in[2]), std::move(shape));
  result.logical =
      (op >= Op::less && op <= Op::either) || (all_logical && (selects(op) || op == Op::multiply));
  return index ? result.element(*index) : result;
}

std::optional<Tracer> add_elements(nb::handle a, nb::handle b) {
  const Tracer* next = as_tracer(b);
  if (next == nullptr || !next->is_elements() || next->logical) return {};
  if (const Tracer* first = as_tracer(a)) return first->plus_next_elements(*next);
  long number = 1;
  return PyLong_CheckExact(a.ptr()) && nb::try_cast(a, number) && number == 0 ? std::optional(*next)
                                                                              : std::nullopt;
}

nb::object operate(const Tracer& any, const Ufunc& ufunc, nb::handle a, nb::handle b) {
  std::optional<Tracer> result = ufunc.op == Op::add ? add_elements(a, b) : std::nullopt;
  if (!result) result = apply(any, ufunc.op, ufunc.swapped ? std::array{b, a} : std::array{a, b});
  if (result) return wrapped(std::move(*result));
  return tracing("operation")(nb::module_::import_("numpy").attr(ufunc.name), a, b);
}

nb::object array_ufunc(Tracer& self, nb::handle ufunc, nb::handle method, const nb::args& inputs,
                       const nb::kwargs& keywords) {
  const std::optional<Ufunc> known = known_ufunc(ufunc);
  if (known && keywords.empty() &&
      PyUnicode_CompareWithASCIIString(method.ptr(), "__call__") == 0 &&
      std::cmp_equal(inputs.size(), describe(known->op).arity)) {
    std::array<nb::handle, 3> operands;
    for (std::size_t k = 0; k < inputs.size(); ++k)
      operands[known->swapped ? 1 - k : k] = inputs[k];
    if (auto result = apply(self, known->op, std::span(operands).first(inputs.size())))
      return wrapped(std::move(*result));
  }
  return tracing("array_ufunc")(ufunc, method, inputs, keywords);
}

nb::object get_item(nb::handle object, nb::handle key) {
  Tracer& self = tracer_in(object);
  if (self.shape.size() == 1 && !self.blocks.is_valid() && self.recording->open) {
    const auto length = static_cast<std::ptrdiff_t>(self.shape[0]);
    std::ptrdiff_t index = 0;
    if (PyLong_CheckExact(key.ptr()) && nb::try_cast(key, index) && index >= -length &&
        index < length)
      return nb::cast(self.element(index < 0 ? index + length : index));
    if (nb::isinstance<nb::slice>(key)) {
      const auto [first, stop, step, count] = nb::borrow<nb::slice>(key).compute(length);
      const bool whole = step == 1 && count == self.shape[0];
      Tracer part(self.recording,
                  whole ? self.node() : self.recording->slice(self.node(), first, step, count),
                  {count});
      part.logical = self.logical;
      return nb::cast(std::move(part));
    }
  }
  return tracing("get_item")(object, key);
}

PyObject* untraceable_type = nullptr;

// Arithmetic is most of a trace, and a slot is called in half the time of a method.
template <Op Operation>
PyObject* arithmetic(PyObject* a, PyObject* b) noexcept {
  try {
    const char* name = Operation == Op::pow ? "power" : describe(Operation).name.data();
    return operate(tracer_in(as_tracer(a) != nullptr ? a : b), {name, Operation}, a, b)
        .release()
        .ptr();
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

const std::array<PyType_Slot, 6> arithmetic_slots = {
    {{Py_nb_add, reinterpret_cast<void*>(arithmetic<Op::add>)},
     {Py_nb_subtract, reinterpret_cast<void*>(arithmetic<Op::subtract>)},
     {Py_nb_multiply, reinterpret_cast<void*>(arithmetic<Op::multiply>)},
     {Py_nb_true_divide, reinterpret_cast<void*>(arithmetic<Op::divide>)},
     {Py_nb_power, reinterpret_cast<void*>(power)}}};

void bind_operators(nb::class_<Tracer>& type) {
  const auto comparison = [&](const char* name, Ufunc ufunc) {
    type.def(
        name,
        [ufunc](nb::handle self, nb::handle other) {
          return operate(tracer_in(self), ufunc, self, other);
        },
        nb::arg().none());
  };
  comparison("__lt__", {"less", Op::less});
  comparison("__le__", {"less_equal", Op::at_most});
  comparison("__gt__", {"greater", Op::less, true});
  comparison("__ge__", {"greater_equal", Op::at_most, true});
  comparison("__eq__", {"equal", Op::equal});
  comparison("__ne__", {"not_equal", Op::unequal});
  type.def("__neg__", [](nb::handle self) {
    std::optional<Tracer> result =
        apply(tracer_in(self), Op::negate, std::array<nb::handle, 1>{self});
    return result ? nb::cast(std::move(*result))
                  : operate(tracer_in(self), {"multiply", Op::multiply}, self, nb::float_(-1.0));
  });
  type.def("__array_ufunc__", array_ufunc);
  type.def("__getitem__", get_item, nb::arg().none());
}

Tracer like(const Tracer& model, NodeId node, Shape shape) {
  Tracer made(model.recording, node, std::move(shape));
  made.logical = model.logical;
  return made;
}

Tracer lifted(const Tracer& any, nb::handle value) {
  std::optional<Tracer> operand = as_operand(any.recording, value);
  if (!operand) any.recording->refuse("it uses values that are not real numbers");
  return std::move(*operand);
}

// The vector whose elements these are, all of them and in order.
std::optional<Tracer> rejoined(const Tracer& any, const nb::list& elements) {
  std::optional<Tracer> vector;
  std::size_t index = 0;
  for (const nb::handle element : elements) {
    const Tracer* tracer = as_tracer(element);
    auto origin =
        tracer != nullptr && tracer->recording == any.recording ? tracer->origin() : std::nullopt;
    if (!origin || origin->second != index++ || origin->first.shape[0] != elements.size())
      return {};
    if (vector && vector->node() != origin->first.node()) return {};
    vector = std::move(origin->first);
  }
  return vector;
}

std::optional<Tracer> as_rows(const Tracer& any, const nb::list& scalars) {
  std::vector<NodeId> nodes;
  for (const nb::handle scalar : scalars) nodes.push_back(lifted(any, scalar).node());
  const std::optional<NodeId> rows = vectorized(*any.recording, nodes);
  return rows ? std::optional(Tracer(any.recording, *rows, {nodes.size()})) : std::nullopt;
}

// A function of formulas, on operands that are each one node.
Tracer call_by_name(const Tracer& any, std::string_view name, const Shape& shape,
                    const nb::args& operands) {
  std::vector<NodeId> nodes;
  for (const nb::handle operand : operands) nodes.push_back(lifted(any, operand).node());
  return {any.recording, call_function(any.recording->graph, name, nodes), shape};
}

nb::object value_now(Tracer& self) {
  const Recording& recording = *self.recording;
  const NodeId id = self.node();
  const Node& node = recording.graph[id];
  if (node.op == Op::column)
    return recording.columns()[node.index].numbers.owner.attr("reshape")(to_tuple(self.shape));
  return to_numpy(recording.evaluate(id, element_count(self.shape), recording.point), self.shape);
}

void bind_pieces(nb::class_<Tracer>& type) {
  type.def_prop_ro("shape", [](const Tracer& self) { return to_tuple(self.shape); })
      .def_prop_ro("size", [](const Tracer& self) { return element_count(self.shape); })
      .def_rw("_logical", &Tracer::logical)
      .def_prop_ro(
          "_blocks",
          [](const Tracer& self) { return self.blocks.is_valid() ? self.blocks : nb::none(); })
      .def_prop_ro("_open", [](const Tracer& self) { return self.recording->open; })
      .def_prop_ro("_data_rows", [](const Tracer& self) { return self.recording->rows; })
      .def_prop_ro("_varies", &Tracer::varies)
      .def_prop_ro("_uniform",
                   [](Tracer& self) {
                     const NodeId id = self.node();
                     return !self.recording->graph[id].per_row();
                   })
      .def_prop_ro("_has_window",
                   [](Tracer& self) { return self.recording->has_window(self.node()); })
      .def("_same_recording", [](const Tracer& self,
                                 const Tracer& other) { return self.recording == other.recording; })
      .def(
          "_refuse",
          [](const Tracer& self, const std::string& reason, bool needs_values) {
            self.recording->needs_values |= needs_values;
            self.recording->refuse(reason);
          },
          nb::arg(), nb::arg("needs_values") = false)
      .def("_note_dot",
           [](const Tracer& self) {
             if (self.recording->stops_at_dot) self.recording->refuse(calls_dot);
           })
      .def("_note_write", [](const Tracer& self) { self.recording->wrote_in_place = true; })
      .def("_become",
           [](Tracer& self, const Tracer& other) {
             self.recording->wrote_in_place = true;
             self = other;
           })
      .def("_copy", [](const Tracer& self) { return self; })
      .def_static("_is_operation", [](nb::handle ufunc) { return known_ufunc(ufunc).has_value(); })
      .def("_lift", lifted)
      .def("_rejoined", rejoined)
      .def("_as_rows", as_rows)
      .def("_call", call_by_name)
      .def("_value", value_now)
      .def("_with_blocks",
           [](const Tracer& self, nb::object blocks, Shape shape) {
             Tracer made(self.recording, Graph::zero, std::move(shape));
             made.blocks = std::move(blocks);
             return made;
           })
      .def("_with_shape",
           [](Tracer& self, Shape shape) { return like(self, self.node(), std::move(shape)); })
      .def("_gather",
           [](Tracer& self, nb::handle indices) {
             return like(self, self.recording->gather(self.node(), indices),
                         nb::cast<Shape>(indices.attr("shape")));
           })
      .def("_where",
           [](const Tracer& self, nb::handle condition, nb::handle a, nb::handle b) {
             return apply(self, Op::where, std::array{condition, a, b});
           })
      .def("_total", [](Tracer& self) {
        const std::size_t count = element_count(self.shape);
        return Tracer(self.recording, self.recording->sum(self.node(), count, 0, count));
      });
}

const Bindings tracer_bindings([](nb::module_& module) {
  const nb::exception<Untraceable> refusal(module, "Untraceable", PyExc_TypeError);
  nb::class_<Tracer> type(module, "Tracer", nb::type_slots(arithmetic_slots.data()));
  untraceable_type = refusal.ptr();
  tracer_type = reinterpret_cast<PyTypeObject*>(type.ptr());
  bind_operators(type);
  bind_pieces(type);
});

}  // namespace
}  // namespace talweg::python
