// Binding a model's names to columns and parameters.
#pragma once

#include "problem/curve/definition.hpp"
#include "problem/curve/prepared.hpp"

namespace talweg {

/// Fills in everything but the programs and the linear parameters.
void bind_model(const ModelDefinition& definition, const Data& data, const FitOptions& options,
                PreparedModel& prepared);

}  // namespace talweg
