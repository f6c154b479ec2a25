// Making tracers, and running a function on them.
#include "tracer.hpp"

#include <fmt/format.h>

namespace talweg::python {
namespace {

// Importing it lets other threads run, so it must not initialize a static: one of them could then
// hold the GIL while it waits for that.
nb::handle tracing_module() {
  static PyObject* module = nullptr;
  if (module == nullptr) module = nb::module_::import_("talweg._tracing").release().ptr();
  return module;
}

// Each tracer shares the recording. Those in a reference cycle, such as a recursive closure's, are
// garbage that was not yet collected.
bool tracers_survive(const std::shared_ptr<Recording>& recording) {
  if (recording.use_count() > 1) nb::module_::import_("gc").attr("collect")(1);
  return recording.use_count() > 1;
}

}  // namespace

NodeId Tracer::node() {
  if (blocks.is_valid()) recording->refuse("it uses an array in a way that cannot be traced");
  if (is_elements()) {
    const auto [length, first, count] = std::exchange(elements_, {});
    node_ = recording->sum(node_, length, first, count);
  }
  return node_;
}

Tracer Tracer::element(std::size_t index) {
  Tracer taken(recording, node());
  taken.logical = logical;
  if (recording->graph[node_].per_row()) taken.elements_ = {element_count(shape), index, 1};
  return taken;
}

std::optional<Tracer> Tracer::plus_next_elements(const Tracer& next) const {
  if (!is_elements() || !next.is_elements() || logical || node_ != next.node_ ||
      next.elements_.first != elements_.first + elements_.count) {
    return {};
  }
  Tracer total = *this;
  total.elements_.count += next.elements_.count;
  return total;
}

std::optional<std::pair<Tracer, std::size_t>> Tracer::origin() const {
  // The elements of a shorter vector, such as a few parameters, are used one by one.
  constexpr std::size_t long_vector = 33;
  if (elements_.count != 1 ||
      (elements_.length < long_vector && elements_.length != recording->rows))
    return {};
  Tracer vector(recording, node_, {elements_.length});
  vector.logical = logical;
  return std::pair(std::move(vector), elements_.first);
}

nb::object tracing(const char* name) { return tracing_module().attr(name); }

nb::object parameter_vector(const std::shared_ptr<Recording>& recording) {
  Graph& graph = recording->graph;
  const std::size_t size = recording->point.size();
  const NodeId node =
      size == 1 ? graph.parameter(0) : graph.window(0, 1, recording->extent_of(size));
  return nb::cast(Tracer(recording, node, {size}));
}

std::vector<Part> parts_of(const std::shared_ptr<Recording>& recording, nb::handle result) {
  const auto part = [&](nb::handle piece) -> Part {
    auto& tracer = nb::cast<Tracer&>(piece);
    if (tracer.recording != recording) recording->refuse("it returns a value from an earlier call");
    return {tracer.node(), element_count(tracer.shape)};
  };
  if (nb::isinstance<Tracer>(result) && !nb::cast<Tracer&>(result).blocks.is_valid())
    return {part(result)};
  std::vector<Part> parts;
  for (const nb::handle piece : tracing("pieces")(Tracer(recording, Graph::zero), result))
    parts.push_back(part(piece));
  return parts;
}

std::vector<Part> record(const std::shared_ptr<Recording>& recording,
                         const std::function<std::vector<Part>()>& call) {
  (void)tracing_module();
  std::vector<Part> parts;
  std::string failure;
  try {
    parts = call();
  } catch (const nb::python_error& error) {
    recording->open = false;
    // A fault in the function itself is raised again, unchanged, by its first real call.
    if (!error.matches(PyExc_Exception)) throw;
    failure = fmt::format("tracing it raised {}: {:.200}", nb::type_name(error.type()).c_str(),
                          nb::str(error.value()).c_str());
  } catch (const Untraceable& refusal) {
    failure = refusal.what();
  }
  recording->open = false;
  std::string& refusal = recording->refusal;
  if (refusal.empty()) refusal = failure;
  if (refusal.empty() && tracers_survive(recording))
    refusal = "it keeps its values from one call to the next";
  if (refusal.empty() && parts.empty()) refusal = "it returns no values";
  if (!refusal.empty()) parts.clear();
  return parts;
}

}  // namespace talweg::python
