// Fitting one model to many curves: the spectra of a map, the pixels of a stack of images.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "talweg/fit.hpp"
#include "talweg/numbers.hpp"
#include "talweg/options.hpp"
#include "talweg/read.hpp"

namespace talweg {

struct NamedNumbers {
  std::string name;
  Numbers values;
};

/// Arrays that live elsewhere. Each of `columns`, `sigma`, `weights` and `mask` has a number for
/// each point, which all fits share, or the points of one fit after those of another. A point with
/// a NaN in it is left out of its own fit.
struct BatchData {
  /// The length of each curve.
  std::size_t points = 0;
  /// The predictors, under their names in the formula.
  std::vector<NamedNumbers> columns;
  /// The curves, one after another.
  Numbers response;
  /// Absolute standard deviations, or relative weights, as in FitOptions.
  Numbers sigma;
  Numbers weights;
  /// A point is left out where this is not 0.
  Numbers mask;

  /// A number for each fit: it is not made where this is not 0.
  Numbers skip;
  /// A number for each fit: a parameter's start, or the value at which it is held.
  std::vector<NamedNumbers> starts;
  std::vector<NamedNumbers> fix;

  /// How the fits are arranged, with the last index varying fastest. Empty means in one row. The
  /// option `axis` puts the points among these axes, in place of after them.
  std::vector<std::size_t> shape;
};

enum class Device { cpu, cuda };

// clang-format off
#define TALWEG_BATCH_OPTIONS(X)                                                                    \
  X(Device, device, Device::cpu, "cpu|cuda", "Where the fits run")                                 \
  X(bool, float32, false, "", "Compute in single precision on the GPU")                            \
  X(std::optional<int>, axis, {}, "N", "The axis of an array along which the curves run, from 0 "  \
    "or back from -1. By default the last, or the pages of a TIFF stack")                          \
  X(std::function<void(std::size_t, std::size_t)>, progress, {}, "", "Is told now and then, on "   \
    "the calling thread, how many fits are done and how many there are", .flag = none)
// clang-format on

struct BatchOptions {
  TALWEG_BATCH_OPTIONS(TALWEG_OPTION_FIELD)
};

/// One parameter in every fit. An error is NaN where a single fit would give none.
struct ParameterMap {
  std::string name;
  Role role = Role::free;
  std::vector<double> values;
  std::vector<double> errors;
};

/// Bits that say more about a fit than its status. Most are the warnings of a single fit.
struct FitNote {
  static constexpr std::uint8_t at_bound = 1;
  static constexpr std::uint8_t undetermined = 2;
  static constexpr std::uint8_t restarted = 4;
  static constexpr std::uint8_t rows_skipped = 8;
  /// A single fit would have refused these data. The status is `not_finite`.
  static constexpr std::uint8_t bad_data = 16;
  /// Left out on request. The status is `not_finite`.
  static constexpr std::uint8_t masked = 32;
  static constexpr std::uint8_t poor_fit = 64;
  static constexpr std::uint8_t equivalent = 128;
};

/// The names of the bits that are set, between spaces: "at_bound rows_skipped".
[[nodiscard]] std::string note_names(std::uint8_t notes);
/// One warning for each kind of note that any fit has, with their number.
[[nodiscard]] std::vector<Warning> note_warnings(std::span<const std::uint8_t> notes);

/// Every array has an entry for each fit.
struct BatchResult {
  std::string model;
  /// Where the fits came from a file: its name, and how it was understood.
  std::string source;
  /// The fits' arrangement, with the last index varying fastest.
  std::vector<std::size_t> shape;
  /// Where the fits came from a table: the columns that tell them apart, such as a stage's
  /// position.
  std::vector<Column> keys;

  std::vector<ParameterMap> parameters;
  std::vector<Status> status;
  std::vector<std::uint8_t> notes;
  std::vector<double> objective;
  /// How many points each fit used.
  std::vector<std::uint32_t> points;
  std::vector<std::uint32_t> iterations;

  std::vector<Warning> warnings;
  /// How many fits were made one at a time, which is slower, rather than in SIMD lanes or on a GPU.
  std::size_t fitted_singly = 0;

  [[nodiscard]] std::size_t size() const { return status.size(); }
  /// Whether every fit converged, but for those that were masked.
  [[nodiscard]] bool converged() const;
  /// A fit's status as JSON spells it, or "masked".
  [[nodiscard]] std::string_view status_name(std::size_t fit) const;
  /// Throws InputError if there is no such parameter.
  [[nodiscard]] const ParameterMap& operator[](std::string_view name) const;
};

/// `options` applies to every fit, and its tolerance is by default a thousandth of the standard
/// errors. What is wrong for all fits throws InputError; what is wrong for one sets its status.
[[nodiscard]] BatchResult fit_batch(const Model& model, const BatchData& data,
                                    const FitOptions& options = {}, const BatchOptions& batch = {});

/// `curves` holds one curve after another, each as long as `x`.
[[nodiscard]] BatchResult fit_batch(const Model& model, std::span<const double> x, Numbers curves,
                                    const FitOptions& options = {}, const BatchOptions& batch = {});

/// Reads the curves from a file as the command does: an array or a TIFF stack in parts, or a table.
/// The options' x, sigma and weights may name files, and x may be "FIRST:LAST".
[[nodiscard]] BatchResult fit_batch(const Model& model, const std::string& path,
                                    const FitOptions& options = {}, const BatchOptions& batch = {},
                                    const ReadOptions& reading = {});

template <CurveFunction Function>
[[nodiscard]] BatchResult fit_batch(const Function& function, std::span<const double> x,
                                    Numbers curves, const FitOptions& options,
                                    const BatchOptions& batch = {}) {
  return fit_batch(to_model(function, options.start.ordered.size()), x, curves, options, batch);
}

[[nodiscard]] std::string to_text(const BatchResult& result);
[[nodiscard]] std::string to_json(const BatchResult& result);

/// By the name's ending: an array of records for .npy, a page for each map for .tif, or else CSV.
void write_maps(const std::string& path, const BatchResult& result);

/// "cpu" or "cuda".
[[nodiscard]] Device device_named(std::string_view name);

}  // namespace talweg
