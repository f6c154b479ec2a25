// A model from Python, a formula or a function, together with the columns that it reads.
#include "curve.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/fail.hpp"
#include "core/recent.hpp"
#include "eval/evaluator.hpp"
#include "expr/analysis.hpp"
#include "expr/print.hpp"
#include "problem/curve/definition.hpp"
#include "results.hpp"
#include "tracer.hpp"

namespace talweg::python {

namespace {

// function(x, *parameters), each parameter being NumPy's float as it is under SciPy. The tuple is
// filled here, since nanobind's unpacking slows a small fit by a twentieth.
nb::object call_with(nb::handle function, nb::handle x, std::span<const double> parameters) {
  const nb::object array = to_numpy(parameters);
  const auto count = static_cast<Py_ssize_t>(parameters.size());
  const auto arguments = nb::steal(PyTuple_New(count + 1));
  if (!arguments.is_valid()) throw nb::python_error();
  PyTuple_SET_ITEM(arguments.ptr(), 0, x.inc_ref().ptr());
  for (Py_ssize_t k = 0; k < count; ++k)
    PyTuple_SET_ITEM(arguments.ptr(), k + 1, nb::object(array[k]).release().ptr());
  auto result = nb::steal(PyObject_Call(function.ptr(), arguments.ptr(), nullptr));
  if (!result.is_valid()) throw nb::python_error();
  return result;
}

}  // namespace

/// A Python function f(x, *parameters) that is a model, and how it is called.
struct CurveFunction {
  nb::object function;
  nb::object jacobian;
  nb::object x;
  std::size_t rows;
  /// Set if x has a number for each row.
  std::optional<Array> flat_x;

  /// If set, a function of row numbers that stands in for one whose rows depend on one another.
  nb::object by_row;
  Shape response_shape;
  /// Whether a call with other rows than the data's was made, and whether any returned.
  bool asked_other_rows = false;
  bool gave_other_rows = false;

  [[nodiscard]] bool x_is_doubles() const { return flat_x && flat_x->owner.is(x); }
  [[nodiscard]] bool x_is_vector() const { return x_is_doubles() && flat_x->shape.size() == 1; }
  /// Whether the function can be asked for other rows than the data's.
  [[nodiscard]] bool takes_any_rows() const { return x_is_vector() && !by_row.is_valid(); }

  /// Values are paired with the response's in C order, which for a transposed table is nonsense.
  void require_shape(const Array& values) const {
    if (values.shape.size() < 2 || values.size() != rows) return;
    std::array shapes = {values.shape, response_shape};
    for (Shape& shape : shapes) std::erase(shape, 1);
    if (shapes[0].size() > 1 && shapes[1].size() > 1 && shapes[0] != shapes[1]) {
      fail("the model's value has the shape ({}), but y has ({})", fmt::join(values.shape, ", "),
           fmt::join(response_shape, ", "));
    }
  }

  /// `column` holds values of x if it `takes_any_rows`, and otherwise the numbers of rows.
  void call(bool differentiate, std::span<const double> column, std::span<const double> parameters,
            std::span<double> out) {
    const nb::handle code = differentiate ? jacobian : by_row.is_valid() ? by_row : function;
    const bool own_rows =
        by_row.is_valid() ||
        (takes_any_rows() && (column.data() != flat_x->values.data() || column.size() != rows));
    asked_other_rows = asked_other_rows || own_rows;
    const Array result(call_with(code, own_rows ? to_numpy(column) : x, parameters),
                       "the model's value");
    const std::size_t width = differentiate ? parameters.size() : 1;
    const std::size_t count = own_rows ? column.size() : rows;
    if (!differentiate) require_shape(result);
    if (result.size() == 1 && width == 1) {
      std::ranges::fill(out, result.values[0]);
    } else if (result.size() != count * width) {
      fail("the {} gives {} values, where {} are needed", differentiate ? "Jacobian" : "model",
           result.size(), count * width);
    } else if (own_rows || takes_any_rows()) {
      std::ranges::copy(result.values, out.begin());
    } else {
      for (std::size_t k = 0; k < column.size(); ++k) {
        if (!(column[k] >= 0 && column[k] < static_cast<double>(rows)))
          fail("this model has values only at the data's own rows");
        std::copy_n(&result.values[static_cast<std::size_t>(column[k]) * width], width,
                    &out[k * width]);
      }
    }
    gave_other_rows = gave_other_rows || own_rows;
  }
};

/// A trace, and what was compiled from it.
struct TracedCurve {
  Graph graph;
  NodeId root;
  /// Of the parameters, and then of the recording's columns. A column that is not read has none.
  std::vector<std::string> names;
  std::optional<Model> model;
  /// The model's values, from the recording's columns.
  Program values;
  bool row_by_row = false;
};

namespace {

nb::object rows_helper(const char* name) { return nb::module_::import_("talweg._rows").attr(name); }

// The search for a start takes this for a value that is not finite. Anywhere else it ends the fit,
// and Python sees the exception that is nested in it.
struct OutsideDomain : std::domain_error, std::nested_exception {
  OutsideDomain() : std::domain_error("the model is not defined here") {}
};

void compile_trace(TracedCurve& traced, std::size_t count) {
  const std::vector<std::string>& names = traced.names;
  const auto definition = std::make_shared<ModelDefinition>();
  Graph& graph = definition->graph = traced.graph;
  definition->parameters.assign(names.begin(), names.begin() + static_cast<std::ptrdiff_t>(count));
  definition->sides.right = substitute(graph, {&traced.root, 1}, [&](NodeId id, const Node& leaf) {
    if (leaf.op == Op::row_count) return id;
    return graph.symbol({names[leaf.index + (leaf.op == Op::column ? count : 0)]});
  })[0];
  definition->formula = to_formula(graph, definition->sides.right);
  traced.model.emplace(definition);
  traced.row_by_row = is_row_by_row(graph, {&traced.root, 1});
  Graph copy = traced.graph;
  traced.values = compile(copy, {.columns = {{traced.root}}});
}

// The graph is the key, since a closure's numbers are constants in it.
std::shared_ptr<const TracedCurve> compiled_trace(const Graph& graph, NodeId root,
                                                  std::vector<std::string> names,
                                                  std::size_t count) {
  static Recent<std::shared_ptr<TracedCurve>> recent;  // The GIL guards it.
  const auto* known = recent.find([&](const auto& entry) {
    return entry->root == root && entry->names == names && entry->graph == graph;
  });
  if (known != nullptr) return *known;
  const auto traced = std::make_shared<TracedCurve>(TracedCurve{graph, root, std::move(names)});
  compile_trace(*traced, count);
  recent.keep(traced);
  return traced;
}

// A fit's columns all have the data's rows, and it needs at least one.
void require_data_rows(Recording& recording, NodeId root) {
  bool has_column = false;
  for (const NodeId id : reachable(recording.graph, {&root, 1})) {
    const Node& node = recording.graph[id];
    if (node.extent > 0) recording.refuse("it uses an array of another length than the data's");
    has_column = has_column || node.op == Op::column;
  }
  if (!has_column) recording.refuse("its value is the same for every row");
}

}  // namespace

Curve::Curve(const std::string& formula, nb::handle table)
    : model_(Model(formula)), columns_(table) {}

Curve::Curve(nb::object function, nb::object x, std::size_t rows,
             std::vector<std::string> parameters, nb::object jacobian, nb::handle axis)
    : code_(std::make_shared<CurveFunction>(
          CurveFunction{std::move(function), std::move(jacobian), std::move(x), rows})),
      parameters_(std::move(parameters)) {
  const nb::object numbers = axis.is_none() ? code_->x : axis.attr("values");
  if (!axis.is_none()) unit_ = nb::cast<std::string>(axis.attr("unit"));
  if (is_ndarray(numbers) && nb::cast<std::size_t>(numbers.attr("size")) == rows) {
    const bool own = numbers.is(code_->x);
    code_->flat_x.emplace(numbers, "x");
    if (own) code_->x = code_->flat_x->owner;
  }
  const bool dates = !unit_.empty() && !code_->x_is_doubles();
  if (!code_->jacobian.is_none()) {
    use_callback("its own Jacobian was given");
  } else if (!trace(code_->flat_x && !dates)) {
    use_callback(reason_);
  }
}

std::string Curve::unused_name(std::string name) const {
  while (std::ranges::count(parameters_, name) > 0) name += '_';
  return name;
}

// With x hidden in a tracer too, the graph is a formula in x. Where the function needs a real array
// it is given one, and whatever it computes from x alone is captured. So too where x is a pandas
// column, and `confirm` finds that the tracer's rules, which are NumPy's, give other values.
bool Curve::trace(bool hide_x) {
  const auto recording =
      std::make_shared<Recording>(code_->rows, std::vector<double>(parameters_.size(), 1));
  const std::vector<Part> parts = record(recording, [&] {
    nb::list arguments;
    const NodeId x =
        code_->flat_x ? recording->capture(code_->flat_x->owner, unused_name("x")) : Graph::zero;
    arguments.append(hide_x ? nb::cast(Tracer(recording, x, code_->flat_x->shape))
                            : tracing("read_only")(code_->x));
    for (std::size_t k = 0; k < parameters_.size(); ++k)
      arguments.append(Tracer(recording, recording->graph.parameter(k)));
    if (!code_->flat_x) {
      std::size_t number = 0;
      for (const nb::handle each : tracing("predictors")(arguments[0], code_->rows))
        recording->capture(each, unused_name(fmt::format("x{}", ++number)));
    }
    nb::object result = code_->function(*arguments);
    if (!nb::isinstance<Tracer>(result) || nb::cast<Tracer&>(result).blocks.is_valid())
      result = tracing("as_one_node")(arguments[1], result);
    std::vector<Part> found = parts_of(recording, result);
    if (found[0].count != code_->rows) recording->refuse("it does not give a value for each row");
    require_data_rows(*recording, found[0].node);
    flattens_ =
        nb::isinstance<Tracer>(result) &&
        nb::cast<Tracer&>(result).shape.size() < recording->columns().front().numbers.shape.size();
    return found;
  });
  if (!parts.empty()) {
    adopt(*recording, parts[0].node);
    assumes_ndarray_ = hide_x && !code_->x_is_doubles();
    return true;
  }
  reason_ = recording->refusal;
  return hide_x && !recording->needs_values && trace(false);
}

void Curve::adopt(const Recording& recording, NodeId root) {
  const std::vector<std::size_t> used = leaves_used(recording.graph, {&root, 1}, Op::column);
  std::vector<std::string> names = parameters_;
  if (traced_) columns_ = {};
  for (std::size_t k = 0; k < recording.columns().size(); ++k) {
    const Recording::Captured& column = recording.columns()[k];
    std::string& name = names.emplace_back(column.name);
    if (name.empty() && std::ranges::count(used, k) > 0)
      name = unused_name(fmt::format("array{}", data().columns.size()));
    if (!name.empty()) columns_.add(name, column.numbers, k == 0 ? unit_ : "");
  }
  traced_ = compiled_trace(recording.graph, root, std::move(names), parameters_.size());
  model_ = traced_->model;
  wrote_in_place_ = recording.wrote_in_place;
  reason_.clear();
}

void Curve::use_callback(std::string reason) {
  reason_ = std::move(reason);
  traced_.reset();
  columns_ = {};
  if (code_->flat_x) {
    columns_.add(unused_name("x"), *code_->flat_x, unit_);
  } else {
    for (const nb::handle each : tracing("predictors")(code_->x, code_->rows))
      columns_.add(unused_name(fmt::format("x{}", data().columns.size() + 1)), Array(each));
  }
  const std::string predictor = unused_name(code_->takes_any_rows() ? "x" : "row");
  if (!code_->takes_any_rows())
    columns_.add(predictor, Array(rows_helper("row_numbers")(code_->x, code_->rows)));
  // A result holds the model where the garbage collector cannot see it, so the model must not own
  // the code.
  const auto calling = [weak = std::weak_ptr(code_)](bool differentiate) {
    return [weak, differentiate](std::span<const double> x, std::span<const double> parameters,
                                 std::span<double> out) {
      const HeldGil held;
      const std::shared_ptr<CurveFunction> code = weak.lock();
      if (!code) fail("the model's function no longer exists");
      try {
        code->call(differentiate, x, parameters, out);
      } catch (const nb::python_error& error) {
        if (!error.matches(PyExc_ArithmeticError) && !error.matches(PyExc_ValueError)) throw;
        throw OutsideDomain();
      }
    };
  };
  const auto definition = std::make_shared<ModelDefinition>();
  definition->formula = callback_formula;
  definition->parameters = parameters_;
  definition->sides.right = definition->graph.symbol({predictor});
  definition->callback = Callback{.parameters = parameters_, .values = calling(false)};
  if (!code_->jacobian.is_none()) definition->callback->jacobian = calling(true);
  model_.emplace(definition);
}

// Compares every `step`th row. A step above 1 is for a model whose only column is x.
bool Curve::agrees(std::span<const double> values, std::size_t step, bool may_fail) const {
  const std::size_t count = code_->rows / step;
  std::vector<const double*> starts;
  auto column = data().columns.begin();
  for (const std::string& name : std::span(traced_->names).subspan(parameters_.size()))
    starts.push_back(name.empty() ? nullptr : (column++)->values.data());
  // The function gets a copy of x, which it is free to change.
  std::vector<double> sample;
  if (code_->takes_any_rows()) {
    sample.resize(count);
    for (std::size_t k = 0; k < count; ++k) sample[k] = code_->flat_x->values[k * step];
    starts[0] = sample.data();
  }
  // The trace goes first, since the call may refill an array that it captured.
  std::vector<double> traced(count);
  double* const destination = traced.data();
  Evaluator(traced_->values, starts, count).run(values, {.columns = {&destination, 1}});
  const nb::object x = sample.empty() ? tracing("private_copy")(code_->x) : to_numpy(sample);
  const nb::object result = may_fail ? tracing("attempt")(code_->function, x, *to_numpy(values))
                                     : call_with(code_->function, x, values);
  if (may_fail && result.is_none()) return step == 1;
  const Array called(result, "the model's value");
  code_->require_shape(called);
  return same_values(traced, called.values);
}

bool Curve::confirm(std::span<const double> values) {
  constexpr std::size_t sampled_rows = 256;
  if (!traced_ || kept_) return true;
  const std::size_t step = code_->rows / sampled_rows;
  const bool sampled = step > 1 && code_->takes_any_rows() && traced_->row_by_row &&
                       data().columns.size() == 1 && !wrote_in_place_;
  // The function may insist on the data's length, so a sample can only pass it.
  const auto holds_at = [&](std::span<const double> point, bool may_fail) {
    return (sampled && agrees(point, step, true)) || agrees(point, 1, may_fail);
  };
  const std::vector<double> second = second_check_point(values, wrote_in_place_);
  if (holds_at(values, false) && (second.empty() || holds_at(second, true))) return true;
  if (!assumes_ndarray_ || !trace(false)) use_callback(false_trace);
  return false;
}

void Curve::call_on_whole_series(nb::handle labels) {
  if (code_->takes_any_rows())
    code_->by_row = rows_helper("WholeSeries")(code_->function, code_->x, labels);
  use_callback(traced_ ? "its rows depend on one another, and only some are fitted" : reason_);
}

bool Curve::confirm_apart(std::span<const double> values, std::span<const double> labels) {
  if (!code_ || kept_ || !code_->jacobian.is_none()) return true;
  const bool running = traced_ && !traced_->row_by_row;
  if (traced_ && !running && labels.empty()) return true;
  const nb::object coupled =
      code_->takes_any_rows()
          ? rows_helper("couples_rows")(code_->function, code_->x, to_numpy(values))
          : nb::none();
  if (coupled.is_none() ? !running : !nb::cast<bool>(coupled)) return true;
  call_on_whole_series(labels.empty() || coupled.is_none() ? nb::none() : to_numpy(labels));
  return false;
}

bool Curve::retry_with_all_rows() {
  if (!code_ || !code_->takes_any_rows() || !code_->jacobian.is_none() ||
      !code_->asked_other_rows || code_->gave_other_rows)
    return false;
  call_on_whole_series(nb::none());
  return true;
}

std::string Curve::axis_name() const {
  if (!code_) return {};
  std::string name = unused_name(code_->flat_x ? "x" : "x1");
  if (data().columns.at(0).name != name) fail("a range needs x to be an array of numbers");
  return name;
}

nb::list Curve::keep() {
  kept_ = true;
  nb::list large;
  columns_.keep(large);
  return large;
}

void Curve::expect_shape(const Shape& shape) {
  if (code_) code_->response_shape = shape;
}

const char* Curve::evaluation() const {
  if (!code_) return "formula";
  return traced_ ? "traced" : "callback";
}

nb::object Curve::argument() const { return code_ ? code_->x : nb::none(); }

nb::object Curve::series() const { return code_ && code_->x_is_vector() ? code_->x : nb::none(); }

std::vector<nb::handle> Curve::references() const {
  if (!code_) return {};
  return {code_->function, code_->jacobian, code_->x, code_->by_row};
}

namespace {

const Bindings curve_bindings([](nb::module_& module) {
  nb::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    try {
      std::rethrow_exception(thrown);
    } catch (const OutsideDomain& outer) {
      try {
        outer.rethrow_nested();
      } catch (nb::python_error& error) {
        error.restore();
      }
    }
  });
  nb::class_<Curve>(module, "Curve", collectable<Curve>())
      .def(nb::init<const std::string&, nb::handle>())
      .def(nb::init<nb::object, nb::object, std::size_t, std::vector<std::string>, nb::object,
                    nb::handle>(),
           nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg().none(),
           nb::arg("axis") = nb::none())
      .def("keep", &Curve::keep)
      .def_prop_ro("argument", &Curve::argument)
      .def("use_callback", &Curve::use_callback)
      .def_prop_ro("formula", [](const Curve& curve) { return curve.model().formula(); })
      .def_prop_ro(
          "columns",
          [](const Curve& curve) { return list_of(curve.data().columns, &ColumnView::name); })
      .def_prop_ro("evaluation", &Curve::evaluation)
      .def_prop_ro("flattens", &Curve::flattens)
      .def_prop_ro("series", &Curve::series)
      .def_prop_ro("reason", &Curve::reason);
});

}  // namespace
}  // namespace talweg::python
