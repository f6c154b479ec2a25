// A model from Python, a formula or a function, together with the columns that it reads.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "arrays.hpp"
#include "talweg/model.hpp"

namespace talweg::python {

/// Made by `talweg._model.curve`.
class Curve {
 public:
  /// A formula over a table.
  Curve(const std::string& formula, nb::handle table);
  /// `function(x, *parameters)`, which gives `rows` values.
  Curve(nb::object function, nb::object x, std::size_t rows, std::vector<std::string> parameters);

  [[nodiscard]] const Model& model() const { return *model_; }
  /// The columns that the model reads. For a function, the first is x.
  [[nodiscard]] const Data& data() const { return columns_.data(); }

  /// Checks a trace against a real call with these values of the parameters. If they differ, the
  /// model becomes a callback and the result is false: solve again.
  bool confirm(std::span<const double> values);

  /// "formula", "traced" or "callback".
  [[nodiscard]] const char* evaluation() const;
  /// Why a function is a callback.
  [[nodiscard]] const std::string& reason() const { return reason_; }

 private:
  void use_callback(std::string reason);

  nb::object function_;
  nb::object x_;
  std::size_t rows_ = 0;
  std::vector<std::string> parameters_;
  std::optional<Model> model_;
  Columns columns_;
  std::string reason_;
};

}  // namespace talweg::python
