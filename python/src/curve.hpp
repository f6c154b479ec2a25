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

class Recording;
struct TracedCurve;

/// Made by `talweg._model.curve`.
class Curve {
 public:
  /// A formula over a table.
  Curve(const std::string& formula, nb::handle table);
  /// `function(x, *parameters)`, which gives `rows` values. With a `jacobian` it is not traced.
  Curve(nb::object function, nb::object x, std::size_t rows, std::vector<std::string> parameters,
        nb::object jacobian);

  [[nodiscard]] const Model& model() const { return *model_; }
  /// The columns that the model reads. For a function of one array, the first is x.
  [[nodiscard]] const Data& data() const { return columns_.data(); }

  /// Checks a trace against a real call with these values of the parameters. If they differ, the
  /// model becomes a callback and the result is false: solve again.
  bool confirm(std::span<const double> values);
  void use_callback(std::string reason);

  /// "formula", "traced" or "callback".
  [[nodiscard]] const char* evaluation() const;
  /// Why a function is a callback.
  [[nodiscard]] const std::string& reason() const { return reason_; }

  /// For the garbage collector: a method's object may well hold the result of fitting it.
  [[nodiscard]] std::vector<nb::handle> references() const;

 private:
  struct Code;

  bool trace(bool hide_x);
  void adopt(const Recording& recording, NodeId root);
  [[nodiscard]] std::string unused_name(std::string name) const;
  [[nodiscard]] bool agrees(std::span<const double> values, std::size_t step) const;

  std::shared_ptr<Code> code_;
  std::vector<std::string> parameters_;
  std::shared_ptr<const TracedCurve> traced_;
  std::optional<Model> model_;
  Columns columns_;
  std::string reason_;
};

}  // namespace talweg::python
