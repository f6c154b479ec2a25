// Tracing a model f(x, *parameters), and running a trace that is no formula for one row.
#include "curve_trace.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "expr/derivative.hpp"
#include "tracer.hpp"

namespace talweg::python {
namespace {

// Adds the predictors to the recording, and returns x as the function is to be given it.
nb::object x_argument(const std::shared_ptr<Recording>& recording, const CurveCall& call,
                      bool hides_x) {
  if (call.flat_x != nullptr) {
    const NodeId x = recording->add_predictor(*call.flat_x, unused_name("x", call.parameters));
    if (hides_x) return to_python(Tracer(recording, {x}, call.flat_x->shape));
  } else {
    std::vector<Element> elements;
    for (const nb::handle each : tracing("predictors")(call.x, call.rows)) {
      const std::string name = fmt::format("x{}", recording->columns().size() + 1);
      const NodeId x = recording->add_predictor(Array(each), unused_name(name, call.parameters));
      for (std::size_t row = 0; hides_x && row < call.rows; ++row)
        elements.push_back({x, static_cast<std::int32_t>(row)});
    }
    if (!elements.empty()) {
      return to_python(Tracer(recording, {std::make_shared<Storage>(std::move(elements)), nullptr},
                              nb::cast<Shape>(call.x.attr("shape")), 'f'));
    }
  }
  recording->froze_predictors = true;
  return tracing("read_only")(call.x);
}

}  // namespace

std::string unused_name(std::string name, std::span<const std::string> parameters) {
  while (std::ranges::count(parameters, name) > 0) name += '_';
  return name;
}

CurveTrace trace_curve(const CurveCall& call, TraceWay way) {
  const std::size_t count = call.parameters.size();
  CurveTrace trace = {.recording = std::make_shared<Recording>(
                          call.rows, std::vector<double>(count, 1), way.mirrored),
                      .hid_x = way.hides_x};
  Recording& recording = *trace.recording;
  const auto arguments = [&] {
    nb::list all;
    all.append(x_argument(trace.recording, call, way.hides_x));
    for (std::size_t k = 0; k < count; ++k)
      all.append(to_python(Tracer(trace.recording, {recording.graph.parameter(k)})));
    return nb::tuple(all);
  };
  NodeId root = Graph::zero;
  const auto finish = [&](const Tracer& result) {
    if (result.size() != call.rows) recording.refuse("it does not give a value for each row");
    root = result.node();
    if (!recording.graph[root].per_row()) recording.refuse("its value is the same for every row");
    trace.flattens = !recording.columns().empty() &&
                     result.shape.size() < recording.columns().front().numbers.shape.size();
  };
  if (record(trace.recording, call.function, arguments, finish)) {
    trace.root = root;
  } else if (recording.remedy == Remedy::mirror) {
    return trace_curve(call, {.hides_x = way.hides_x, .mirrored = true});
  } else if (recording.remedy == Remedy::plain_x && way.hides_x) {
    return trace_curve(call, {.hides_x = false, .mirrored = way.mirrored});
  }
  return trace;
}

ArrayCurve::ArrayCurve(CurveTrace trace) : recording_(std::move(trace.recording)) {
  Graph graph = recording_->graph;
  const NodeId root = trace.root.value_or(Graph::zero);
  values_ = compile(graph, {.columns = {{root}}});
  Outputs slopes;
  for (const NodeId slope : derivatives(graph, root, recording_->point.size()))
    slopes.columns.push_back({slope});
  slopes_ = compile(graph, slopes);
}

std::span<const double> ArrayCurve::x() const { return recording_->columns().at(0).numbers.values; }

std::vector<double> ArrayCurve::run(bool differentiate, std::span<const double> parameters) {
  const std::size_t rows = recording_->rows;
  const std::size_t width = differentiate ? parameters.size() : 1;
  std::vector<double> by_column(rows * width);
  std::vector<double*> columns;
  columns.reserve(width);
  for (std::size_t k = 0; k < width; ++k) columns.push_back(&by_column[k * rows]);
  const std::vector<const double*> starts = recording_->column_starts();
  Evaluator evaluator(differentiate ? slopes_ : values_, starts, rows);
  evaluator.run(parameters, {.columns = columns});
  if (!differentiate) return by_column;
  if (std::ranges::any_of(by_column, [](double slope) { return std::isnan(slope); }))
    evaluator.run(parameters, {.columns = columns, .zero_wins = true});
  std::vector<double> by_row(by_column.size());
  for (std::size_t k = 0; k < by_row.size(); ++k) by_row[k] = columns[k % width][k / width];
  return by_row;
}

}  // namespace talweg::python
