// A model of differential equations whose slopes are C++ code.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "talweg/model.hpp"

namespace talweg {

/// From the time, the states and the parameters, each state's derivative.
using Slopes = std::function<std::vector<Expr>(Expr t, TracedParameters y, TracedParameters p)>;

/// The model that the same equations make as text. `slopes` is a generic lambda, and is called
/// once. `statements` are the rest of that text, if any: "G(0) = Dose; B(0) = 0; conc ~ B/V".
[[nodiscard]] Model differential_model(const Slopes& slopes, const std::vector<std::string>& states,
                                       const std::vector<std::string>& parameters,
                                       std::string_view statements = {});

}  // namespace talweg
