// A model from Python, a formula or a function, together with the columns that it reads.
#include "curve.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/fail.hpp"
#include "core/recent.hpp"
#include "curve_trace.hpp"
#include "expr/analysis.hpp"
#include "expr/print.hpp"
#include "problem/curve/definition.hpp"
#include "results.hpp"
#include "tracer.hpp"
#include "watchdog.hpp"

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

  /// Set if the trace is no formula for one row. It then stands in for the function at the data's
  /// rows, and for the Jacobian. For that, the function is traced again at any other rows.
  std::shared_ptr<ArrayCurve> arrays;
  Recent<std::shared_ptr<ArrayCurve>> arrays_at_other_rows;
  std::vector<std::string> names;
  Watchdog watchdog;

  ArrayCurve& arrays_at(std::span<const double> column) {
    const auto* known = arrays_at_other_rows.find(
        [&](const auto& entry) { return std::ranges::equal(entry->x(), column); });
    if (known != nullptr) return **known;
    const Array other(to_numpy(column));
    CurveTrace trace = trace_curve({function, other.owner, &other, other.size(), names}, {});
    if (!trace.root) fail("the model cannot be traced at other rows: {}", trace.recording->refusal);
    const auto made = std::make_shared<ArrayCurve>(std::move(trace));
    arrays_at_other_rows.keep(made);
    return *made;
  }

  [[nodiscard]] bool x_is_doubles() const { return flat_x && flat_x->owner.is(x); }
  [[nodiscard]] bool x_is_vector() const { return x_is_doubles() && flat_x->shape.size() == 1; }
  /// Whether the function can be asked for other rows than the data's.
  [[nodiscard]] bool takes_any_rows() const { return x_is_vector() && !by_row.is_valid(); }
  [[nodiscard]] bool is_all_of_x(std::span<const double> column) const {
    return column.size() == rows && (column.data() == flat_x->values.data() ||
                                     (arrays && std::ranges::equal(column, flat_x->values)));
  }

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
    const bool own_rows = by_row.is_valid() || (takes_any_rows() && !is_all_of_x(column));
    asked_other_rows = asked_other_rows || own_rows;
    const nb::handle code = differentiate ? jacobian : by_row.is_valid() ? by_row : function;
    const Array result(
        arrays && (differentiate || !own_rows)
            ? to_numpy((own_rows ? arrays_at(column) : *arrays).run(differentiate, parameters))
            : call_with(code, own_rows ? to_numpy(column) : x, parameters),
        "the model's value");
    const std::size_t width = differentiate ? parameters.size() : 1;
    const std::size_t count = own_rows ? column.size() : rows;
    if (!differentiate) require_shape(result);
    if (result.size() == 1 && width == 1) {
      std::ranges::fill(out, result.values[0]);
    } else if (result.size() != count * width) {
      fail("the {} gives {} values, where {} are needed{}", differentiate ? "Jacobian" : "model",
           result.size(), count * width,
           differentiate || own_rows ? ""
                                     : ", one for each value of y. Check that x and y match, and "
                                       "that x is the first argument");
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
struct TracedCurve : RowFormula {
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
    const bool is_state = leaf.op == Op::parameter && std::cmp_greater(leaf.index, count);
    if (leaf.op == Op::row_count || is_state) return id;
    return graph.symbol({names[leaf.index + (leaf.op == Op::column ? count : 0)]});
  })[0];
  RowFormula copy = traced;
  if (!copy.equations.empty()) copy.root = define_equations(copy, *definition);
  definition->formula += to_formula(graph, definition->sides.right);
  traced.model.emplace(definition);
  traced.row_by_row = is_row_by_row(graph, {&traced.root, 1});
  traced.values = compile(copy.graph, {.columns = {{copy.root}}});
}

// The graph is the key, since a closure's numbers are constants in it.
std::shared_ptr<const TracedCurve> compiled_trace(RowFormula formula,
                                                  std::vector<std::string> names,
                                                  std::size_t count) {
  static Recent<std::shared_ptr<TracedCurve>> recent;  // The GIL guards it.
  const auto* known = recent.find([&](const auto& entry) {
    return entry->root == formula.root && entry->equations == formula.equations &&
           entry->names == names && entry->graph == formula.graph;
  });
  if (known != nullptr) return *known;
  const auto traced =
      std::make_shared<TracedCurve>(TracedCurve{std::move(formula), std::move(names)});
  compile_trace(*traced, count);
  recent.keep(traced);
  return traced;
}

// At `count` rows. If there is a sample, it takes the place of the first column.
std::vector<double> formula_values(const TracedCurve& traced, const Data& data,
                                   std::span<const double> parameters,
                                   std::span<const double> sample, std::size_t count) {
  std::vector<const double*> starts;
  auto column = data.columns.begin();
  for (const std::string& name : std::span(traced.names).subspan(parameters.size()))
    starts.push_back(name.empty() ? nullptr : (column++)->values.data());
  if (!sample.empty()) starts[0] = sample.data();
  std::vector<double> values(count);
  double* const destination = values.data();
  Evaluator(traced.values, starts, count).run(parameters, {.columns = {&destination, 1}});
  return values;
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
    reason_ = "its own Jacobian was given";
    bind_callback();
  } else if (!trace({.hides_x = code_->flat_x && !dates})) {
    use_callback(reason_);
    // A Jacobian by differences then takes about a tenth of a second.
    constexpr std::size_t slow_jacobian_size = 10'000'000;
    if (rows * parameters_.size() >= slow_jacobian_size)
      untraced("warn_of_slowness")(reason_, "each step takes a call for each parameter");
  }
}

std::string Curve::unused_name(std::string name) const {
  return python::unused_name(std::move(name), parameters_);
}

bool Curve::trace(TraceWay way) {
  const Array* flat_x = code_->flat_x ? &*code_->flat_x : nullptr;
  CurveTrace made = trace_curve({code_->function, code_->x, flat_x, code_->rows, parameters_}, way);
  reason_ = made.recording->refusal;
  if (!made.root) return false;
  adopt(std::move(made));
  return true;
}

void Curve::adopt(CurveTrace trace) {
  Recording& recording = *trace.recording;
  std::optional<RowFormula> formula = row_formula(recording, trace.root.value_or(Graph::zero));
  assumes_ndarray_ = trace.hid_x && code_->flat_x && !code_->x_is_doubles();
  flattens_ = trace.flattens;
  froze_predictors_ = recording.froze_predictors;
  std::vector<std::size_t> used;
  if (formula) used = leaves_used(formula->graph, {&formula->root, 1}, Op::column);
  // The equations call their time t.
  std::optional<std::size_t> time;
  if (formula && !formula->equations.empty()) {
    time = used.emplace_back(formula->graph[formula->equations.back()].index);
    if (unused_name("t") != "t") formula.reset();
  }
  if (!formula || used.empty()) {
    code_->names = parameters_;
    code_->arrays = std::make_shared<ArrayCurve>(std::move(trace));
    return bind_callback();
  }
  std::vector<std::string> names = parameters_;
  if (model_) columns_ = {};
  for (std::size_t k = 0; k < recording.columns().size(); ++k) {
    const Recording::Captured& column = recording.columns()[k];
    std::string& name = names.emplace_back(column.name);
    if (name.empty() && std::ranges::count(used, k) > 0)
      name = k == time ? "t" : unused_name(fmt::format("array{}", data().columns.size()));
    if (!name.empty()) columns_.add(name, column.numbers, k == 0 ? unit_ : "");
  }
  traced_ = compiled_trace(std::move(*formula), std::move(names), parameters_.size());
  model_ = traced_->model;
  code_->arrays.reset();
}

// A mirror keeps x a symbol where NumPy would ask for its numbers, as in np.asarray(x).
bool Curve::holds_for_any_predictors() {
  if (traced_ && froze_predictors_ && !trace({.mirrored = true})) reason_.clear();
  return traced_ && !froze_predictors_;
}

void Curve::use_callback(std::string reason) {
  untraced("fall_back")(reason);
  reason_ = std::move(reason);
  code_->arrays.reset();
  bind_callback();
}

void Curve::bind_callback() {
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
        if (!code->watchdog.run([&] { code->call(differentiate, x, parameters, out); }))
          std::ranges::fill(out, unknown);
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
  if (!code_->jacobian.is_none() || code_->arrays) definition->callback->jacobian = calling(true);
  model_.emplace(definition);
}

// Compares every `step`th row. A step above 1 is for a model whose only column is x.
bool Curve::agrees(std::span<const double> values, std::size_t step, bool may_fail) const {
  const std::size_t count = code_->rows / step;
  // The function gets a copy of x, which it is free to change.
  std::vector<double> sample;
  if (code_->takes_any_rows()) {
    sample.resize(count);
    for (std::size_t k = 0; k < count; ++k) sample[k] = code_->flat_x->values[k * step];
  }
  const std::vector<double> traced = traced_
                                         ? formula_values(*traced_, data(), values, sample, count)
                                         : code_->arrays->run(false, values);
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
  if (!(traced_ || (code_ && code_->arrays)) || kept_) return true;
  const std::size_t step = code_->rows / sampled_rows;
  const bool sampled = step > 1 && code_->takes_any_rows() && traced_ && traced_->row_by_row &&
                       data().columns.size() == 1 && !froze_predictors_;
  // The function may insist on the data's length, so a sample can only pass it.
  const auto holds_at = [&](std::span<const double> point, bool may_fail) {
    return (sampled && agrees(point, step, true)) || agrees(point, 1, may_fail);
  };
  if (holds_at(values, false) &&
      (!needs_second_check(values) || holds_at(nearby_point(values), true)))
    return true;
  // If x is a pandas column, NumPy's rules may be the cause.
  if (!assumes_ndarray_ || !trace({.hides_x = false})) use_callback(false_trace(code_->function));
  return false;
}

void Curve::call_on_whole_series(nb::handle labels) {
  if (code_->takes_any_rows())
    code_->by_row = rows_helper("WholeSeries")(code_->function, code_->x, labels);
  use_callback(reason_.empty() ? "its rows depend on one another, and only some are fitted"
                               : reason_);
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
  return traced_ || code_->arrays ? "traced" : "callback";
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
      .def("holds_for_any_predictors", &Curve::holds_for_any_predictors)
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
