// Making tracers, and running a function on them.
#include "tracer.hpp"

#include <algorithm>

namespace talweg::python {
namespace {

// A result of more pieces than this is passed on as one node.
constexpr std::size_t most_runs = 64;

thread_local const std::shared_ptr<Recording>* innermost_recording = nullptr;

// Importing it lets other threads run, so it must not initialize a static: one of them could then
// hold the GIL while it waits for that.
nb::handle tracing_module() {
  static PyObject* module = nullptr;
  if (module == nullptr) module = nb::module_::import_("talweg._tracing").release().ptr();
  return module;
}

class OpenRecording {
 public:
  explicit OpenRecording(const std::shared_ptr<Recording>& recording)
      : outer_(std::exchange(innermost_recording, &recording)) {}
  OpenRecording(const OpenRecording&) = delete;
  OpenRecording& operator=(const OpenRecording&) = delete;
  ~OpenRecording() {
    (*innermost_recording)->open = false;
    (*innermost_recording)->wrappers.reset();
    innermost_recording = outer_;
  }

 private:
  const std::shared_ptr<Recording>* outer_;
};

class Buffer {
 public:
  explicit Buffer(nb::handle array) {
    if (PyObject_GetBuffer(array.ptr(), &view, PyBUF_RECORDS_RO) != 0) throw nb::python_error();
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { PyBuffer_Release(&view); }

  Py_buffer view = {};
};

// Each tracer shares the recording. Those in a reference cycle, such as a recursive closure's, are
// garbage that was not yet collected.
bool tracers_survive(const std::shared_ptr<Recording>& recording) {
  for (int generation = 1; generation <= 2 && recording.use_count() > 1; ++generation)
    nb::module_::import_("gc").attr("collect")(generation);
  return recording.use_count() > 1;
}

void call_and_finish(Recording& recording, nb::handle function, const nb::tuple& arguments,
                     const std::function<void(const Tracer&)>& finish) {
  const nb::object callee = recording.mirrored ? tracing("seen")(function) : nb::borrow(function);
  recording.running = true;
  auto result = nb::steal(PyObject_Call(callee.ptr(), arguments.ptr(), nullptr));
  recording.running = false;
  if (!recording.refusal.empty() && PyErr_ExceptionMatches(PyExc_Exception) != 0)
    return PyErr_Clear();
  if (!result.is_valid()) throw nb::python_error();
  if (as_tracer(result) == nullptr || !as_tracer(result)->is_symbolic())
    result = tracing("returned")(result);
  const Tracer& tracer = *as_tracer(result);
  if (tracer.kind == 'c') recording.refuse("it returns complex numbers");
  if (tracer.size() == 0) recording.refuse("it returns no values");
  (void)recording_of(tracer);
  finish(tracer);
}

}  // namespace

Tracer::Tracer(std::shared_ptr<Recording> recording, ComplexNode value, Shape shape)
    : Tracer(std::move(recording), {}, std::move(shape), value.imag ? 'c' : 'f') {
  is_scalar = this->shape.empty();
  parts[0] = std::make_shared<Storage>(value.real, size());
  if (value.imag) parts[1] = std::make_shared<Storage>(*value.imag, size());
  parts[0]->ordered = std::ranges::count(this->shape, 1) + 1 >= std::ssize(this->shape);
}

Tracer::Tracer(std::shared_ptr<Recording> recording, std::array<std::shared_ptr<Storage>, 2> parts,
               Shape shape, char kind)
    : recording(std::move(recording)),
      parts(std::move(parts)),
      shape(std::move(shape)),
      kind(kind) {}

bool Tracer::varies() const {
  if (!is_symbolic()) return false;
  const auto node_varies = [&](NodeId id) {
    return recording->graph[id].has_parameter || recording->graph[id].has_symbol;
  };
  for (std::size_t k = 0; k < parts.size() && parts[k]; ++k) {
    if (parts[k]->lists_elements() ? std::ranges::any_of(elements(k), node_varies, &Element::node)
                                   : node_varies(parts[k]->source()))
      return true;
  }
  return false;
}

ComplexNode Tracer::value() const {
  const auto read = [&](Storage& storage) {
    return places.is_valid() ? storage.read(*recording, rows_of(places))
                             : storage.whole(*recording);
  };
  return {read(*parts[0]), parts[1] ? std::optional(read(*parts[1])) : std::nullopt};
}

std::vector<Element> Tracer::elements(std::size_t part) const {
  if (!parts[part]) return std::vector<Element>(size());
  return parts[part]->at(*recording,
                         places.is_valid() ? rows_of(places) : list_rows(size(), std::identity()));
}

nb::object Tracer::place_array() const {
  ++recording->reads_across_rows;
  if (places.is_valid()) return places;
  const nb::object flat = recording->counting(size())[nb::slice(size())];
  return shape.size() == 1 ? flat : flat.attr("reshape")(to_tuple(shape));
}

Tracer Tracer::element(std::int32_t place) const {
  Tracer taken(recording, {}, {}, kind);
  taken.is_scalar = true;
  for (std::size_t k = 0; k < parts.size() && parts[k]; ++k)
    taken.parts[k] =
        std::make_shared<Storage>(recording->graph, parts[k]->at(*recording, place), 1);
  return taken;
}

Tracer Tracer::view(nb::object chosen) const {
  const Buffer buffer(chosen);
  const Py_buffer& layout = buffer.view;
  Tracer part(recording, parts, Shape(layout.shape, layout.shape + layout.ndim), kind);
  const bool is_whole = part.size() == parts[0]->size() && layout.readonly == 0 &&
                        PyBuffer_IsContiguous(&layout, 'C') != 0 &&
                        layout.buf == Buffer(recording->counting(0)).view.buf;
  if (!is_whole) part.places = std::move(chosen);
  return part;
}

RowList rows_of(nb::handle places) {
  const Buffer buffer(places);
  const Py_buffer& layout = buffer.view;
  const auto* first = static_cast<const std::int32_t*>(layout.buf);
  const std::size_t count = layout.len / layout.itemsize;
  if (std::string_view(layout.format) == "i") {
    if (PyBuffer_IsContiguous(&layout, 'C') != 0) return {first, first + count};
    if (layout.ndim == 1) {
      const std::ptrdiff_t step = layout.strides[0] / layout.itemsize;
      return list_rows(count, [&](std::ptrdiff_t i) { return first[i * step]; });
    }
  }
  static const nb::handle array = imported("numpy", "array");
  return rows_of(array(places, "intc", nb::arg("order") = "C"));
}

nb::object tracing(const char* name) { return tracing_module().attr(name); }

const std::shared_ptr<Recording>& current_recording() {
  static const std::shared_ptr<Recording> none;
  return innermost_recording != nullptr ? *innermost_recording : none;
}

Recording& recording_of(const Tracer& tracer) {
  if (!tracer.is_symbolic()) throw nb::type_error("a symbolic tracer is needed");
  if (tracer.recording != current_recording())
    tracer.recording->refuse("it uses a parameter in another thread, or in an inner solve");
  return *tracer.recording;
}

std::vector<Run> runs_of(const Tracer& result) {
  if (!result.parts[0]->lists_elements()) return {{result.node(), result.size()}};
  const std::vector<Element> elements = result.elements(0);
  std::vector<std::size_t> ends;
  for (std::size_t end = 1; end <= elements.size(); ++end) {
    if (end == elements.size() || elements[end].node != elements[end - 1].node) ends.push_back(end);
  }
  if (ends.size() > most_runs) ends = {elements.size()};
  std::vector<Run> runs;
  for (std::size_t first = 0; const std::size_t end : ends) {
    const std::size_t count = end - first;
    runs.push_back({assemble(*result.recording, std::span(elements).subspan(first, count)), count});
    first = end;
  }
  return runs;
}

bool record(const std::shared_ptr<Recording>& recording, nb::handle function,
            const std::function<nb::tuple()>& arguments,
            const std::function<void(const Tracer&)>& finish) {
  (void)tracing_module();
  std::string& refusal = recording->refusal;
  try {
    const OpenRecording open(recording);
    call_and_finish(*recording, function, arguments(), finish);
  } catch (const nb::python_error& error) {
    // A fault in the function itself is raised again, unchanged, by its first real call.
    if (!error.matches(PyExc_Exception)) throw;
    if (refusal.empty()) {
      refusal = nb::cast<std::string>(untraced("raised")(error.value(), function));
      recording->remedy = Remedy::plain_x;
      recording->refusal_has_place = true;
    }
  } catch (const std::exception& error) {
    if (refusal.empty()) refusal = error.what();
  }
  if (refusal.empty() && tracers_survive(recording))
    refusal = "it keeps its values from one call to the next";
  if (!refusal.empty() && !recording->refusal_has_place)
    refusal = nb::cast<std::string>(untraced("at_definition")(refusal, function));
  return refusal.empty();
}

}  // namespace talweg::python
