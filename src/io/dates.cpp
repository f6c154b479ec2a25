// Dates and times of day, as seconds. Only forms that have one reading are accepted.
#include <chrono>

#include "io/cell_value.hpp"

namespace talweg::io {
namespace {

// Each method consumes what it recognises.
class DateScanner {
 public:
  explicit DateScanner(std::string_view text) : rest_(text) {}

  [[nodiscard]] bool finished() const { return rest_.empty(); }

  bool take(char mark) {
    if (!rest_.starts_with(mark)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  void skip_blanks() { rest_ = without_blanks(rest_); }

  /// 2024-01-31, 2024/01/31 or 31.01.2024, as days since 1970.
  std::optional<int> date() {
    const bool year_first = rest_.size() > 4 && (rest_[4] == '-' || rest_[4] == '/');
    const char mark = year_first ? rest_[4] : '.';
    const int first = year_first ? integer(4, 4) : integer(1, 2);
    const int month = take(mark) ? integer(1, 2) : -1;
    const int last = !take(mark) ? -1 : year_first ? integer(1, 2) : integer(4, 4);
    if (first < 0 || month < 0 || last < 0) return std::nullopt;
    const std::chrono::year_month_day day{std::chrono::year(year_first ? first : last),
                                          std::chrono::month(month),
                                          std::chrono::day(year_first ? last : first)};
    if (!day.ok()) return std::nullopt;
    return static_cast<int>(std::chrono::sys_days(day).time_since_epoch().count());
  }

  /// 13:05:09.25. Without a date before it, 13:05 could be hours or minutes, and is refused.
  std::optional<double> clock(bool after_date) {
    const int hours = integer(1, after_date ? 2 : 4);
    const int minutes = take(':') ? integer(2, 2) : -1;
    const int seconds = take(':') ? integer(2, 2) : after_date ? 0 : -1;
    if (hours < 0 || (after_date && hours > 24) || minutes < 0 || minutes > 59 || seconds < 0 ||
        seconds > 60) {
      return std::nullopt;
    }
    return 3600.0 * hours + 60 * minutes + seconds + fraction();
  }

  /// Z, UTC, +01, +0100 or +01:00, as seconds ahead of UTC.
  std::optional<int> zone() {
    skip_blanks();
    if (rest_ == "UTC" || rest_ == "Z") rest_ = {};
    if (finished()) return 0;
    const int sign = take('+') ? 1 : take('-') ? -1 : 0;
    const int hours = integer(2, 2);
    const int minutes = take(':') || !finished() ? integer(2, 2) : 0;
    if (sign == 0 || hours < 0 || minutes < 0) return std::nullopt;
    return sign * (3600 * hours + 60 * minutes);
  }

 private:
  // Negative if there are too few digits.
  int integer(std::size_t fewest, std::size_t most) {
    int value = 0;
    std::size_t count = 0;
    for (; count < most && count < rest_.size() && is_digit(rest_[count]); ++count) {
      value = 10 * value + (rest_[count] - '0');
    }
    rest_.remove_prefix(count);
    return count < fewest ? -1 : value;
  }

  double fraction() {
    if (rest_.size() < 2 || !is_digit(rest_[1]) || (!take('.') && !take(','))) return 0;
    const std::size_t before = rest_.size();
    const int digits = integer(1, 9);
    double scale = 1;
    for (std::size_t count = rest_.size(); count < before; ++count) scale *= 10;
    integer(0, 9);
    return digits / scale;
  }

  std::string_view rest_;
};

}  // namespace

[[gnu::flatten]] std::optional<double> seconds_in(std::string_view text) {
  if (text.size() < 7 || !is_digit(text[0])) return std::nullopt;
  DateScanner scanner(text);
  const std::optional<int> days = scanner.date();
  if (!days) {
    scanner = DateScanner(text);
    const std::optional<double> seconds = scanner.clock(false);
    return scanner.finished() ? seconds : std::nullopt;
  }
  if (scanner.finished()) return 86400.0 * *days;
  if (!scanner.take('T') && !scanner.take(' ') && !scanner.take('\t')) return std::nullopt;
  scanner.skip_blanks();
  const std::optional<double> seconds = scanner.clock(true);
  const std::optional<int> ahead = scanner.zone();
  if (!seconds || !ahead || !scanner.finished()) return std::nullopt;
  return 86400.0 * *days - *ahead + *seconds;
}

}  // namespace talweg::io
