// The tables of options in the public headers, as data: for checks, the command and Python.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "talweg/batch.hpp"
#include "talweg/landscape.hpp"
#include "talweg/peaks.hpp"
#include "talweg/root.hpp"
#include "talweg/simulate.hpp"
#include "talweg/train.hpp"

namespace talweg {

/// An option's field. A new type needs a conversion in cli/input.cpp and python/src/keywords.cpp.
using OptionField = std::variant<
    bool*, int*, unsigned long*, unsigned long long*, double*, std::string*, Interval*, Range*,
    Values*, ColumnChoice*, Data*, FitOptions*, std::span<const double>*, Device*, Goal*,
    Intervals*, Loss*, Method*, RateSchedule*, RootMethod*, TableChoice*, std::optional<int>*,
    std::optional<bool>*, std::optional<char>*, std::optional<std::size_t>*, std::optional<double>*,
    std::optional<Baseline>*, std::optional<Doublet>*, std::optional<PeakDirection>*,
    std::optional<PeakShape>*, std::optional<TrainLoss>*, std::vector<std::size_t>*,
    std::vector<double>*, std::vector<std::string>*, std::vector<Bound>*, std::vector<Constraint>*,
    std::vector<Definition>*, std::vector<Interval>*, std::vector<Loss>*, std::vector<Measured>*,
    std::vector<Method>*, std::vector<NamedValue>*, std::function<bool(const Iterate&)>*,
    std::function<bool(const TrainProgress&)>*, std::function<void(std::size_t, std::size_t)>*>;

/// Refuses a number outside the closed range, with "`subject` must `demand`, but is ...".
struct RangeCheck {
  std::string_view subject;
  double lowest = -infinity;
  double highest = infinity;
  std::string_view demand;
};

/// One row of a table. Its extras are designated initializers for the fields from `keyword` on.
struct OptionRow {
  /// Takes the address of the table's own aggregate.
  OptionField (*field)(void* options);
  std::string_view name;
  /// The default, as it is written in C++.
  std::string_view initial;
  /// What follows the flag. It is empty if nothing does, and has a comma if a list may.
  std::string_view placeholder;
  /// With Markdown's code spans and links, for the manual.
  std::string_view help;

  /// The spellings in Python and, with "--" and '-' for '_', on the command line; or `none`.
  std::string_view keyword = name;
  std::string_view flag = keyword;
  /// The commands that offer it, besides the job's own.
  std::string_view also;
  RangeCheck check;
  /// The Python package sets the keyword itself, so it is not documented.
  bool internal = false;

  /// Without Markdown, and with the default if that is a number other than 0.
  [[nodiscard]] std::string plain_help() const;
};

template <class Options>
[[nodiscard]] std::span<const OptionRow> option_rows();

/// Applies the checks of the rows. Rules between options are code, in each job's `check_options`.
template <class Options>
void check_ranges(const Options& options);

/// The place of a name among `names`; letter case, and '_' for '-', do not matter. Otherwise it
/// refuses with `refusal`, such as "there is no loss", the name, and the choices.
[[nodiscard]] std::size_t choice_named(std::string_view name,
                                       std::span<const std::string_view> names,
                                       std::string_view refusal);

/// For the types whose values have names.
inline void read_name(std::string_view name, char& value) { value = mark_named(name); }
inline void read_name(std::string_view name, Baseline& value) { value = baseline_named(name); }
inline void read_name(std::string_view name, Device& value) { value = device_named(name); }
inline void read_name(std::string_view name, Intervals& value) { value = intervals_named(name); }
inline void read_name(std::string_view name, Loss& value) { value = loss_named(name); }
inline void read_name(std::string_view name, Method& value) { value = method_named(name); }
inline void read_name(std::string_view name, PeakDirection& way) { way = direction_named(name); }
inline void read_name(std::string_view name, PeakShape& value) { value = shape_named(name); }
inline void read_name(std::string_view name, RateSchedule& value) { value = schedule_named(name); }
inline void read_name(std::string_view name, RootMethod& value) { value = root_method_named(name); }
inline void read_name(std::string_view name, TableChoice& value) { value = TableChoice(name); }
inline void read_name(std::string_view name, TrainLoss& value) { value = train_loss_named(name); }

/// "auto" leaves the choice to the job.
template <class Value>
auto read_name(std::string_view name, std::optional<Value>& value)
    -> decltype(read_name(name, *value)) {
  if (name != "auto") read_name(name, value.emplace());
}

template <class Value>
concept HasNames = requires(Value& value) { read_name("", value); };

/// The interfaces give `TrainOptions::memory` in megabytes.
[[nodiscard]] std::size_t megabytes_as_bytes(std::size_t megabytes);

}  // namespace talweg
