// Binding the options that describe the noise to columns and formulas.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "expr/parser.hpp"
#include "problem/curve/prepared.hpp"

namespace talweg {

/// An option that has a value for each row.
struct NoiseOption {
  ColumnChoice FitOptions::* choice;
  const char* name;
  /// The label of its column, where it is given as numbers.
  const char* given;
};

inline constexpr auto noise_options = std::to_array<NoiseOption>({
    {&FitOptions::sigma, "sigma", "the given sigma"},
    {&FitOptions::weights, "weights", "the given weights"},
    {&FitOptions::sigma_x, "sigma_x", "the given sigma_x"},
    {&FitOptions::trials, "trials", "the given trials"},
});

/// Whether any of those is given as numbers; and the data with a further column for each.
[[nodiscard]] bool has_given_noise(const FitOptions& options);
[[nodiscard]] Data with_given_noise(Data data, const FitOptions& options);

/// Events have no response. This binds their x in place of one.
void bind_events(const Sides& sides, const Data& data, const FitOptions& options,
                 PreparedModel& prepared);

/// Binds sigma, the weights or the trials, once the response is bound.
void bind_noise_of_response(const Data& data, const FitOptions& options, PreparedModel& prepared);

/// Binds the errors of x, once the curve is bound, and adds all that the noise reads to the needed
/// columns. Refuses noise that does not suit the curve.
void bind_noise_of_curve(const Data& data, const FitOptions& options, PreparedModel& prepared);

/// Adds a formula of the data's columns and `fit`, which is to fill a column. `purpose` names it in
/// a refusal.
const NoiseFormula& add_noise_formula(const Data& data, const std::string& text,
                                      std::string_view purpose, std::size_t column,
                                      PreparedModel& prepared);

/// The columns of the data that a formula reads.
[[nodiscard]] std::vector<std::size_t> columns_read_by(const NoiseFormula& formula,
                                                       const PreparedModel& prepared);

/// What describes the noise, each under the name of its option.
[[nodiscard]] std::vector<ColumnUse> noise_used(const PreparedModel& prepared);

}  // namespace talweg
