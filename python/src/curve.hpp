// A model from Python, a formula or a function, together with the columns that it reads.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "arrays.hpp"
#include "talweg/model.hpp"

namespace talweg::python {

struct CurveFunction;
struct CurveTrace;
struct TracedCurve;
struct TraceWay;

/// Made by `talweg._model.curve`.
class Curve {
 public:
  /// A formula over a table.
  Curve(const std::string& formula, nb::handle table);
  /// `function(x, *parameters)`, which gives `rows` values. With a `jacobian` it is not traced.
  /// `axis` is None, or x as a `Column` of numbers: x itself may be dates, or a pandas column.
  Curve(nb::object function, nb::object x, std::size_t rows, std::vector<std::string> parameters,
        nb::object jacobian, nb::handle axis);

  [[nodiscard]] const Model& model() const { return *model_; }
  /// The columns that the model reads. For a function of one array, the first is x.
  [[nodiscard]] const Data& data() const { return columns_.data(); }

  /// For a function, the column that a range applies to, which need not be one that it reads.
  [[nodiscard]] std::string axis_name() const;

  /// Checks a trace against a real call with these values of the parameters. If they differ, the
  /// model becomes a callback and the result is false: solve again.
  bool confirm(std::span<const double> values);
  /// The same, for a fit of only some rows, or of the groups that `labels` form. A function whose
  /// rows depend on one another is from now on called with all of them, or all of one group.
  bool confirm_apart(std::span<const double> values, std::span<const double> labels);
  /// After a failed fit: whether the function failed on every subset of the rows. If so, it is from
  /// now on called with them all.
  bool retry_with_all_rows();
  /// Whether the model is a formula of the predictors, with none of their present values in it.
  bool holds_for_any_predictors();
  void use_callback(std::string reason);
  /// After the fit: the model is final, and small arrays are copied. Returns the large ones.
  nb::list keep();
  /// The response's shape, which the function's value must not contradict.
  void expect_shape(const Shape& shape);

  /// "formula", "traced" or "callback".
  [[nodiscard]] const char* evaluation() const;
  /// Why a function is a callback.
  [[nodiscard]] const std::string& reason() const { return reason_; }
  /// Whether a traced function's value has fewer dimensions than each predictor.
  [[nodiscard]] bool flattens() const { return flattens_; }
  /// For a function: x, as the function is given it.
  [[nodiscard]] nb::object argument() const;
  /// The same if that is one vector of doubles, and otherwise None.
  [[nodiscard]] nb::object series() const;

  /// For the garbage collector: a method's object may well hold the result of fitting it.
  [[nodiscard]] std::vector<nb::handle> references() const;

 private:
  bool trace(TraceWay way);
  void adopt(CurveTrace trace);
  void bind_callback();
  [[nodiscard]] std::string unused_name(std::string name) const;
  [[nodiscard]] bool agrees(std::span<const double> values, std::size_t step, bool may_fail) const;
  void call_on_whole_series(nb::handle labels);

  std::shared_ptr<CurveFunction> code_;
  std::vector<std::string> parameters_;
  std::shared_ptr<const TracedCurve> traced_;
  std::optional<Model> model_;
  Columns columns_;
  std::string reason_;
  std::string unit_;
  /// Whether the trace took x for an ndarray, which it is not.
  bool assumes_ndarray_ = false;
  bool kept_ = false;
  bool froze_predictors_ = false;
  bool flattens_ = false;
};

}  // namespace talweg::python
