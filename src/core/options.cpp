// The tables of options in the public headers, as data: for checks, the command and Python.
#include "core/options.hpp"

#include <algorithm>
#include <limits>

#include "core/fail.hpp"
#include "core/text.hpp"

namespace talweg {
namespace option_tables {
namespace {

// What the extras of a row may say.
constexpr std::string_view none;
constexpr double above_zero = std::numeric_limits<double>::denorm_min();
constexpr double below_one = 1 - std::numeric_limits<double>::epsilon() / 2;
constexpr double largest = std::numeric_limits<double>::max();

constexpr RangeCheck positive(std::string_view subject) {
  return {subject, above_zero, largest, "be positive"};
}
constexpr RangeCheck not_negative(std::string_view subject) {
  return {subject, 0, infinity, "not be negative"};
}
constexpr RangeCheck amount(std::string_view subject) {
  return {subject, 0, largest, "be finite and not negative"};
}
constexpr RangeCheck at_least_one(std::string_view subject) {
  return {subject, 1, infinity, "be at least 1"};
}
constexpr RangeCheck fraction(std::string_view subject) {
  return {subject, 0, below_one, "be at least 0 and below 1"};
}
constexpr RangeCheck probability(std::string_view subject) {
  return {subject, above_zero, below_one, "lie between 0 and 1, as 0.95 does"};
}

template <class Options, auto member>
OptionField field_of(void* options) {
  return &(static_cast<Options*>(options)->*member);
}

}  // namespace

// The table of an aggregate is `Rows<Options>::all`.
template <class Options>
struct Rows;

}  // namespace option_tables

template <class Options>
std::span<const OptionRow> option_rows() {
  return option_tables::Rows<Options>::all;
}

template <class Options>
void check_ranges(const Options& options) {
  for (const OptionRow& row : option_rows<Options>()) {
    if (row.check.subject.empty()) continue;
    const auto check_field = [&check = row.check]<class Value>(const Value* field) {
      if constexpr (std::is_convertible_v<Value, std::optional<double>>) {
        const std::optional<double> value = *field;
        if (value && !(*value >= check.lowest && *value <= check.highest))
          fail("{} must {}, but is {}", check.subject, check.demand, *value);
      }
    };
    std::visit(check_field, row.field(const_cast<Options*>(&options)));
  }
}

// NOLINTBEGIN(bugprone-macro-parentheses): a type cannot stand in parentheses.
// clang-format off
#define TALWEG_OPTION_ROW(Type, member, written, shown, meaning, ...)                              \
  {.field = field_of<Options, &Options::member>, .name = #member, .initial = #written,             \
   .placeholder = shown, .help = meaning, __VA_ARGS__},
#define TALWEG_OPTION_TABLE(Aggregate, TABLE)                                                      \
  template <> struct option_tables::Rows<Aggregate> {                                              \
    using Options = Aggregate;                                                                     \
    static constexpr OptionRow all[] = {TABLE(TALWEG_OPTION_ROW)};                                 \
  };                                                                                               \
  template std::span<const OptionRow> option_rows<Aggregate>();                                    \
  template void check_ranges(const Aggregate&)
// clang-format on
// NOLINTEND(bugprone-macro-parentheses)

TALWEG_OPTION_TABLE(BatchOptions, TALWEG_BATCH_OPTIONS);
TALWEG_OPTION_TABLE(FitOptions, TALWEG_FIT_OPTIONS);
TALWEG_OPTION_TABLE(LandscapeOptions, TALWEG_LANDSCAPE_OPTIONS);
TALWEG_OPTION_TABLE(MinimizeOptions, TALWEG_MINIMIZE_OPTIONS);
TALWEG_OPTION_TABLE(PeaksOptions, TALWEG_PEAKS_OPTIONS);
TALWEG_OPTION_TABLE(ReadOptions, TALWEG_READ_OPTIONS);
TALWEG_OPTION_TABLE(RootOptions, TALWEG_ROOT_OPTIONS);
TALWEG_OPTION_TABLE(SimulateOptions, TALWEG_SIMULATE_OPTIONS);
TALWEG_OPTION_TABLE(TrainOptions, TALWEG_TRAIN_OPTIONS);

std::string OptionRow::plain_help() const {
  std::string plain(help);
  for (std::size_t link = plain.find("]("); link != plain.npos; link = plain.find("]("))
    plain.erase(link, plain.find(')', link) + 1 - link);
  std::erase_if(plain, [](char c) { return c == '[' || c == '`'; });
  const bool shown = initial != "0" && initial[0] >= '0' && initial[0] <= '9';
  return shown ? fmt::format("{}; {} by default", plain, initial) : plain;
}

std::size_t choice_named(std::string_view name, std::span<const std::string_view> names,
                         std::string_view refusal) {
  std::string plain = lower_case(name);
  std::ranges::replace(plain, '_', '-');
  const auto found = std::ranges::find(names, plain);
  if (found != names.end()) return found - names.begin();
  const std::vector<std::string> known(names.begin(), names.end());
  fail("{} '{}'; the choices are {}{}", refusal, name, list_in_words(known),
       suggestion(name, known));
}

std::size_t megabytes_as_bytes(std::size_t megabytes) {
  constexpr std::size_t most_megabytes = std::size_t{1}
                                         << 30;  // So that the bytes cannot overflow.
  return std::min(megabytes, most_megabytes) << 20;
}

}  // namespace talweg
