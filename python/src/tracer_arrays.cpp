// The pieces that talweg/_tracing builds NumPy from: views, copies, writes and array operations.
#include <algorithm>

#include "expr/functions.hpp"
#include "expr/matrices.hpp"
#include "tracer.hpp"

namespace talweg::python {
namespace {

using Parts = std::array<std::shared_ptr<Storage>, 2>;

const std::shared_ptr<Recording>& open_recording() {
  if (!current_recording()) throw nb::type_error("a tracer is used outside the thread of its call");
  return current_recording();
}

Graph& graph_of(const Tracer& tracer) { return recording_of(tracer).graph; }
Run run_of(const Tracer& tracer) {
  recording_of(tracer);
  return {tracer.node(), tracer.size()};
}
Shape shape_of(nb::handle array) { return nb::cast<Shape>(array.attr("shape")); }

// `make(k)` gives the storage of part k.
template <class Make>
Tracer new_array(Shape shape, char kind, const Make& make) {
  Parts parts;
  for (std::size_t k = 0; k < (kind == 'c' ? 2 : 1); ++k)
    parts[k] = std::make_shared<Storage>(make(k));
  parts[0]->ordered = std::ranges::count(shape, 1) + 1 >= std::ssize(shape);
  return {open_recording(), std::move(parts), std::move(shape), kind};
}

Tracer lift(nb::handle array, char kind, bool is_scalar) {
  Tracer lifted = new_array(shape_of(array), kind, [&](std::size_t k) {
    const Array numbers(kind == 'c' ? nb::object(array.attr(k == 0 ? "real" : "imag"))
                                    : nb::borrow(array));
    return Storage(open_recording()->capture(numbers), numbers.size());
  });
  lifted.is_scalar = is_scalar;
  return lifted;
}

Tracer wrap_array(nb::object array) {
  Tracer wrapper(current_recording(), {}, shape_of(array), '?');
  wrapper.wrapped = std::move(array);
  return wrapper;
}

// Each piece is a tracer or a float.
Tracer join(const nb::sequence& pieces, char kind, Shape shape) {
  return new_array(std::move(shape), kind, [&](std::size_t k) {
    std::vector<Element> all;
    for (const nb::handle piece : pieces) {
      if (const Tracer* tracer = as_tracer(piece)) {
        recording_of(*tracer);
        std::ranges::copy(tracer->elements(k), std::back_inserter(all));
      } else {
        all.push_back({open_recording()->graph.constant(k == 0 ? nb::cast<double>(piece) : 0)});
      }
    }
    return Storage(std::move(all));
  });
}

// `np.array(numbers)`, in a real call and in a trace.
nb::object vector_of(const nb::tuple& numbers) {
  if (as_tracer(numbers[0]) == nullptr) return to_numpy(nb::cast<std::vector<double>>(numbers));
  return to_python(join(nb::borrow<nb::sequence>(numbers), 'f', {numbers.size()}));
}

Tracer take_places(const Tracer& self, nb::handle places) {
  Recording& recording = recording_of(self);
  const RowList rows = rows_of(places);
  return new_array(shape_of(places), self.kind, [&](std::size_t k) {
    Storage& storage = *self.parts[k];
    return storage.lists_elements() ? Storage(storage.at(recording, rows))
                                    : Storage(storage.read(recording, rows), rows.size());
  });
}

// A copy under another type. The values stay as they are, except that an imaginary part comes or
// goes.
Tracer copy_as(const Tracer& self, char kind, bool is_scalar) {
  recording_of(self);
  const bool is_listed = self.parts[0]->lists_elements();
  const ComplexNode value = is_listed ? ComplexNode() : self.value();
  Tracer copy = new_array(self.shape, kind, [&](std::size_t k) {
    if (is_listed) return Storage(self.elements(k));
    return Storage(k == 0 ? value.real : value.imag_or_zero(), self.size());
  });
  copy.parts[0]->ordered = copy.parts[0]->ordered || self.is_in_order();
  copy.is_scalar = is_scalar;
  return copy;
}

// Refuses a write that something else should see and would not, or might see and should not.
void prepare_write(Tracer& self) {
  Recording& recording = recording_of(self);
  if (self.is_scalar ||
      (self.places.is_valid() && !nb::cast<bool>(self.places.attr("flags").attr("writeable"))))
    recording.refuse("it writes to a read-only array");
  for (const std::shared_ptr<Storage>& storage : self.parts) {
    if (!storage) continue;
    std::erase_if(storage->lent, [](nb::handle array) { return Py_REFCNT(array.ptr()) == 1; });
    if (!storage->lent.empty())
      recording.refuse("it changes an array that other code holds", Remedy::mirror);
    if (storage->doubtful && storage.use_count() > 1)
      recording.refuse("it changes an array of which a reshaped one may be a view or a copy");
  }
  if (self.parts[0]->doubtful) self = take_places(self, self.place_array());
}

// With no places, the value has the tracer's shape, and replaces all of it.
void put(Tracer& self, nb::handle places, const Tracer& value) {
  Recording& recording = recording_of(value);
  if (places.is_none() && !self.places.is_valid()) {
    const ComplexNode node = value.value();
    self.parts[0]->assign(node.real);
    if (self.parts[1]) self.parts[1]->assign(node.imag_or_zero());
    return;
  }
  const RowList rows = rows_of(places.is_none() ? nb::handle(self.places) : places);
  for (std::size_t k = 0; k < self.parts.size() && self.parts[k]; ++k)
    self.parts[k]->write(recording, rows, value.elements(k));
}

// The real parts, flat. A predictor's are its own array.
nb::object numbers_now(const Tracer& self) {
  Recording& recording = *self.recording;
  Storage& storage = *self.parts[0];
  const auto pending = storage.pending_sum();
  if (!self.places.is_valid() && !storage.lists_elements() && !(pending && pending->second == 1)) {
    const Array& whole = recording.numbers(storage.whole(recording));
    if (whole.size() == self.size()) return whole.owner;
  }
  const NewArray found({self.size()});
  std::ranges::transform(self.elements(0), found.values.begin(), [&](Element element) {
    return recording.numbers(element.node).values[element.row];
  });
  return found.array;
}

// An operation or a function of formulas. Operands of one element are broadcast, and no others.
Tracer apply_by_name(std::string_view name, Shape shape,
                     const std::vector<const Tracer*>& operands) {
  Graph& graph = open_recording()->graph;
  const bool needs_rows = name == "cumsum" || name == "convolve" || name == "interp";
  std::vector<ComplexNode> in;
  for (const Tracer* operand : operands) {
    recording_of(*operand);
    ComplexNode& node = in.emplace_back(operand->value());
    if (needs_rows) node.real = with_rows(graph, {node.real, operand->size()});
    if (needs_rows && node.imag) node.imag = with_rows(graph, {*node.imag, operand->size()});
  }
  open_recording()->reads_across_rows += needs_rows ? 1 : 0;
  ComplexNode result;
  if (const auto operation = operation_named(name)) {
    in.resize(3);
    if (operation->second) std::swap(in[0], in[1]);
    result = make_complex(graph, operation->first, in[0], in[1], in[2]);
  } else {
    result = call_function(graph, name, in);
  }
  result.real = squeezed(graph, result.real);
  if (result.imag) result.imag = squeezed(graph, *result.imag);
  return {open_recording(), result, std::move(shape)};
}

Tracer total_of(const Tracer& a) {
  Recording& recording = recording_of(a);
  ++recording.reads_across_rows;
  return {a.recording, {recording.sum(a.node(), 0, a.size())}};
}

// Element i of `a` belongs to element groups[i] of the result.
template <NodeId (*Reduce)(Graph&, Run, RowList, std::size_t)>
Tracer by_groups(const Tracer& a, nb::handle groups, Shape shape) {
  ++recording_of(a).reads_across_rows;
  const std::size_t length = element_count(shape);
  const NodeId node =
      a.size() == 0 ? Graph::zero : Reduce(graph_of(a), run_of(a), rows_of(groups), length);
  return {a.recording, {node}, std::move(shape)};
}

std::size_t from_end(const Tracer& a, std::size_t axis) {
  return a.shape.at(a.shape.size() - axis);
}

// Each operand is a stack of matrices as it is stored.
Tracer product_of(const Tracer& a, const Tracer& b, bool turn_a, bool turn_b, Shape shape) {
  const std::size_t rows = from_end(a, turn_a ? 1 : 2);
  const std::size_t inner = from_end(a, turn_a ? 2 : 1);
  const ProductShape product = {rows,   inner,  from_end(b, turn_b ? 2 : 1),
                                turn_a, turn_b, a.size() / (rows * inner)};
  const NodeId left = run_of(a).node;
  return {
      a.recording, {matrix_product(graph_of(a), left, run_of(b).node, product)}, std::move(shape)};
}

SquareShape square_of(const Tracer& a) {
  const std::size_t size = from_end(a, 1);
  return {size, a.size() / (size * size)};
}

Shape without_last(const Tracer& a, std::ptrdiff_t axes) {
  return {a.shape.begin(), a.shape.end() - axes};
}

void bind_matrices(nb::module_& module) {
  module.def("matrix_product", product_of);
  module.def("solve", [](const Tracer& a, const Tracer& b) {
    const NodeId matrix = run_of(a).node;
    const NodeId found = solve(graph_of(a), matrix, run_of(b).node, square_of(a), from_end(b, 1));
    return Tracer(a.recording, {found}, b.shape);
  });
  module.def("cholesky", [](const Tracer& a) {
    return Tracer(a.recording, {cholesky(graph_of(a), a.node(), square_of(a))}, a.shape);
  });
  module.def("eigenvalues", [](const Tracer& a) {
    const NodeId values = symmetric_eigen(graph_of(a), a.node(), square_of(a)).values;
    return Tracer(a.recording, {values}, without_last(a, 1));
  });
  module.def("log_determinant", [](const Tracer& a) {
    const auto [sign, logarithm] = log_determinant(graph_of(a), a.node(), square_of(a));
    return nb::make_tuple(Tracer(a.recording, {sign}, without_last(a, 2)),
                          Tracer(a.recording, {logarithm}, without_last(a, 2)));
  });
}

void bind_recording(nb::module_& module) {
  nb::enum_<Remedy>(module, "Remedy")
      .value("none", Remedy::none)
      .value("mirror", Remedy::mirror)
      .value("plain_x", Remedy::plain_x);
  module.def("note_refusal", [](const std::string& reason, Remedy remedy) {
    open_recording()->note_refusal(reason, remedy);
  });
  module.def("is_tracing", [] { return current_recording() != nullptr; });
  module.def("is_mirrored", [] { return current_recording() && current_recording()->mirrored; });
  module.def("wraps_results", [] {
    const std::shared_ptr<Recording>& recording = current_recording();
    return recording && (recording->mirrored || recording->wrappers.is_valid());
  });
  module.def("wrappers", []() -> nb::object {
    if (!current_recording()) return nb::dict();
    nb::object& wrappers = current_recording()->wrappers;
    return wrappers.is_valid() ? wrappers : wrappers = nb::dict();
  });
  module.def("data_rows", [] { return open_recording()->rows; });
  module.def("reads_across_rows", [] { return open_recording()->reads_across_rows; });
}

void bind_properties(nb::class_<Tracer>& type) {
  type.def_prop_ro("shape", [](const Tracer& self) { return to_tuple(self.shape); })
      .def_prop_ro("ndim", [](const Tracer& self) { return self.shape.size(); })
      .def_prop_ro("size", &Tracer::size)
      .def_ro("_kind", &Tracer::kind)
      .def_ro("_scalar", &Tracer::is_scalar)
      .def_prop_ro("_symbolic", &Tracer::is_symbolic)
      .def_prop_ro("_varies", &Tracer::varies)
      .def_prop_ro("_places", &Tracer::place_array)
      .def_prop_ro("_node", &Tracer::node)
      .def_prop_ro("_whole", [](const Tracer& self) { return !self.places.is_valid(); })
      .def_prop_ro("_ordered", [](const Tracer& self) { return self.parts[0]->ordered; })
      .def_prop_ro("_wrapped", [](const Tracer& self) {
        return self.wrapped.is_valid() ? self.wrapped : nb::none();
      });
}

}  // namespace

void bind_array_pieces(nb::module_& module, nb::class_<Tracer>& type) {
  bind_properties(type);
  type.def("_element", &Tracer::element)
      .def("_view", &Tracer::view)
      .def("_take", take_places)
      .def("_as", copy_as)
      .def("_prepare_write", prepare_write)
      .def("_put", put, nb::arg().none(), nb::arg())
      .def("_numbers", numbers_now)
      .def("_shares_storage",
           [](const Tracer& self, const Tracer& other) {
             return std::ranges::any_of(self.parts, [&](const auto& storage) {
               return storage && std::ranges::count(other.parts, storage) > 0;
             });
           })
      .def("_become", [](Tracer& self, const Tracer& other) { self = other; })
      .def("_lend", [](const Tracer& self,
                       nb::object array) { self.parts[0]->lent.push_back(std::move(array)); })
      .def("_doubtful_view",
           [](const Tracer& self, nb::object places) {
             for (const std::shared_ptr<Storage>& storage : self.parts) {
               if (storage) storage->doubtful = true;
             }
             return self.view(std::move(places));
           })
      .def("_part", [](Tracer self, std::size_t k) {
        self.parts = {self.parts.at(k), nullptr};
        self.kind = 'f';
        return self;
      });
  module.def("lift", lift);
  module.def("wrap", wrap_array);
  module.def("join", join);
  module.def("vector_of", vector_of);
  module.def("is_operation",
             [](std::string_view name) { return operation_named(name).has_value(); });
  module.def("apply", apply_by_name);
  module.def("total", total_of);
  module.def("scatter", by_groups<scatter>);
  module.def("largest", by_groups<largest>);
  module.def("exponent_shift", by_groups<exponent_shift>);
  bind_matrices(module);
  bind_recording(module);
}

}  // namespace talweg::python
