// Bindings for `talweg.train` and the estimators.
#include "talweg/train.hpp"

#include <nanobind/ndarray.h>

#include <optional>

#include "io/units.hpp"
#include "keywords.hpp"
#include "report/saved.hpp"
#include "results.hpp"

namespace talweg::python {
namespace {

template <class Number>
using IndexArray = nb::ndarray<const Number, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

// From a `_train.Matrix`.
class HeldFeatures {
 public:
  explicit HeldFeatures(nb::handle matrix) : values_(matrix.attr("values"), "X") {
    view = {values_.values, nb::cast<std::size_t>(matrix.attr("width"))};
    if (matrix.attr("starts").is_none()) return;
    starts_ = nb::cast<IndexArray<std::int64_t>>(matrix.attr("starts"));
    indices_ = nb::cast<IndexArray<std::int32_t>>(matrix.attr("indices"));
    view.starts = {starts_.data(), starts_.size()};
    view.indices = {indices_.data(), indices_.size()};
  }

  Features view;

 private:
  Array values_;
  IndexArray<std::int64_t> starts_;
  IndexArray<std::int32_t> indices_;
};

// The options, and the keywords that they look at.
struct TrainCall {
  template <class... Others>
  TrainCall(const char* function, const nb::dict& given, Others&... others)
      : keywords(function, given) {
    keywords.finish(options, others...);
    if (keywords.has("memory")) options.memory = megabytes_as_bytes(options.memory);
  }

  Keywords keywords;
  TrainOptions options = {.remember = false};
};

// Ctrl-C gives the best model so far, if there is one; any other signal's exception is raised.
template <class Work>
TrainResult keeping_the_best(const Work& work) {
  std::optional<TrainResult> result;
  try {
    without_gil([&] { return result.emplace(work()).converged(); });
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_KeyboardInterrupt) || !result || result->parameters.empty() ||
        result->status != Status::interrupted)
      throw;
  }
  return std::move(*result);
}

TrainResult train_arrays(nb::handle matrix, nb::handle response, const nb::dict& given,
                         const std::vector<std::string>& classes) {
  const TrainCall call("train", given);
  const HeldFeatures x(matrix);
  const Array y(response, "y");
  TrainResult result = keeping_the_best([&] { return train(x.view, y.values, call.options); });
  if (!classes.empty()) result.model.classes = classes;
  result.model.text_classes = !classes.empty();
  return result;
}

TrainResult train_table(nb::handle table, const nb::dict& given) {
  const TrainCall call("train", given);
  const Columns columns(table);
  return keeping_the_best([&] { return train(columns.data(), call.options); });
}

TrainResult train_path(const nb::bytes& path, const nb::dict& given) {
  ReadOptions reading;
  const TrainCall call("train", given, reading);
  const std::string name(path.c_str(), path.size());
  return keeping_the_best([&] { return train_file(name, call.options, reading); });
}

// The memory goes to and fro as a dict of arrays, so that an estimator can be pickled.
constexpr std::pair<const char*, std::vector<double> TrainMemory::*> memory_arrays[] = {
    {"origins", &TrainMemory::origins},
    {"mean_squares", &TrainMemory::mean_squares},
    {"point", &TrainMemory::point},
    {"gradient", &TrainMemory::gradient},
    {"curvature", &TrainMemory::curvature}};

nb::dict memory_to_python(const TrainMemory& memory) {
  nb::dict remembered;
  remembered["weight"] = memory.weight;
  remembered["loss_scale"] = memory.loss_scale;
  for (const auto& [name, array] : memory_arrays) remembered[name] = to_numpy(memory.*array);
  return remembered;
}

nb::tuple train_on_batch(const nb::dict& remembered, nb::handle matrix, nb::handle response,
                         const nb::dict& given) {
  const TrainCall call("partial_fit", given);
  const HeldFeatures x(matrix);
  const Array y(response, "y");
  TrainMemory memory;
  if (nb::len(remembered) > 0) {
    memory = {nb::cast<double>(remembered["weight"]), nb::cast<double>(remembered["loss_scale"])};
    for (const auto& [name, array] : memory_arrays) memory.*array = Array(remembered[name]).copy();
  }
  const TrainedModel model =
      without_gil([&] { return train_more(memory, x.view, y.values, call.options); });
  return nb::make_tuple(to_numpy(model.coefficients), model.intercept, memory_to_python(memory));
}

nb::object predict_trained(const std::string& loss, nb::handle coefficients, double intercept,
                           nb::handle matrix) {
  const TrainedModel model{train_loss_named(loss), Array(coefficients).copy(), intercept};
  const HeldFeatures x(matrix);
  return to_numpy(without_gil([&] { return model.predict(x.view); }));
}

nb::object predict_from_table(const TrainResult& result, const std::string& loss,
                              nb::handle table) {
  TrainedModel model = result.model;
  model.loss = train_loss_named(loss);
  const Columns columns(table);
  return to_numpy(without_gil([&] { return model.predict_table(columns.data()); }));
}

// For a model that was trained on a table's columns as one array.
void note_units(TrainResult& result, nb::handle table) {
  const Columns columns(table);
  for (const ColumnView& column : columns.data().columns)
    result.model.units.push_back(unit_to_keep(column, column.values.front()));
}

nb::list learning_curve(const TrainResult& result) {
  return tuples_of(result.history, &TrainStep::iteration, &TrainStep::objective,
                   &TrainStep::holdout_loss, &TrainStep::rate);
}

const Bindings train_bindings([](nb::module_& module) {
  bind_report<TrainResult, Result>(module, "TrainResult")
      .def_prop_ro("coef",
                   [](const TrainResult& result) { return to_numpy(result.model.coefficients); })
      .def_prop_ro("intercept", [](const TrainResult& result) { return result.model.intercept; })
      .def_prop_ro("features", [](const TrainResult& result) { return result.model.features; })
      .def_prop_ro("labels", [](const TrainResult& result) { return result.model.classes; })
      .def_prop_ro("loss", [](const TrainResult& result) { return to_string(result.model.loss); })
      .def_prop_ro("memory",
                   [](const TrainResult& result) { return memory_to_python(result.memory); })
      .def_prop_ro("text_labels",
                   [](const TrainResult& result) { return result.model.text_classes; })
      .def("predict_table", predict_from_table)
      .def("note_units", note_units)
      .def_prop_ro("history", learning_curve)
      .def_ro("points", &TrainResult::points)
      .def_ro("holdout_points", &TrainResult::holdout_points)
      .def_ro("loss_scale", &TrainResult::loss_scale)
      .def_ro("mean_loss", &TrainResult::mean_loss)
      .def_ro("holdout_loss", &TrainResult::holdout_loss)
      .def_ro("accuracy", &TrainResult::accuracy)
      .def_ro("batch_size", &TrainResult::batch_size);
  module.def("train_arrays", train_arrays);
  module.def("train_table", train_table);
  module.def("train_path", train_path);
  module.def("train_more", train_on_batch);
  module.def("saved_training", report::saved_training);
  module.def("predict_trained", predict_trained);
});

}  // namespace
}  // namespace talweg::python
