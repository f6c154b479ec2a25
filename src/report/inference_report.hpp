// Tests and comparisons of models: in words, and in the saved format.
#pragma once

#include <string>
#include <vector>

#include "report/saved.hpp"
#include "report/text.hpp"

namespace talweg::report {

/// A sentence each for the comparison of models, every test, and the lack of fit.
[[nodiscard]] std::vector<std::string> findings_in_words(const FitResult& result);

/// A heading and a row for each model; or nothing.
[[nodiscard]] TextRows comparison_rows(const FitResult& result);

/// Those findings and the fitted range, into a result's JSON and back.
void add_inference(const FitResult& result, Json& json);
void read_inference(const Json& json, FitResult& result);

}  // namespace talweg::report
