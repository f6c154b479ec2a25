// Delimited text as a source of rows: finds the table, reads it, and accounts for every other line.
#include <algorithm>
#include <array>
#include <cmath>
#include <set>
#include <utility>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "io/layout.hpp"
#include "io/row_source.hpp"
#include "io/trend.hpp"
#include "io/units.hpp"

namespace talweg::io {
namespace {

std::string describe_style(const RowStyle& style) {
  const auto uses = [&](char decimal) {
    return std::ranges::any_of(style.columns, [&](const ColumnStyle& column) {
      return column.kind == ColumnStyle::number && column.decimal == decimal;
    });
  };
  const std::string_view marks = ",;\t |";
  constexpr std::array<std::string_view, 6> names = {"comma", "semicolon", "tab",
                                                     "space", "bar",       "mark"};
  const std::string_view name = names[std::min(marks.find(style.separator), marks.size())];
  return fmt::format("{}, decimal {}",
                     style.columns.size() == 1 ? "one column" : fmt::format("{}-separated", name),
                     !uses(',')  ? "point"
                     : uses('.') ? "point or comma by column"
                                 : "comma");
}

// Nothing but the marks of empty cells, as pandas writes a row whose values are all missing.
bool has_only_empty_cells(std::string_view line, const RowStyle& style) {
  const std::vector<Cell> cells = cells_of(line, style.separator);
  return !line.empty() && cells.size() >= style.columns.size() && filled_width(cells) == 0;
}

// Of "# Scan: B", "Scan".
std::string first_word_of(std::string_view comment) {
  comment.remove_prefix(std::min(comment.find_first_not_of(" \t#%!;/"), comment.size()));
  return std::string(comment.substr(0, comment.find_first_of(" \t:=0123456789")));
}

// The lines from one that is not a row up to the next that is, or as far as is worth looking.
struct Gap {
  std::vector<LineReading> lines;
  std::vector<std::string> texts;
  bool row_follows = false;
  bool restarts = false;
  bool continues = false;
  bool has_header = false;
  /// Its first lines seem to be more rows, with a cell that is lost or unreadable.
  bool holds_rows = false;
};

Gap look_ahead(Input& input, RowParser& parser, const Trend& trend) {
  constexpr std::size_t most_lines = 1024;
  constexpr std::size_t most_misfits = 8;
  Gap gap;
  std::size_t misfits = 0;
  std::string first_word;
  for (std::size_t offset = 0; misfits < most_misfits && gap.lines.size() < most_lines;) {
    const std::optional<Line> line = line_at(input, offset);
    if (!line) break;
    const LineReading reading = parser.examine(line->text);
    if (reading.is_row) {
      gap.row_follows = true;
      gap.restarts = trend.restarts_at(reading.key);
      gap.continues = trend.continues_to(reading.key);
      break;
    }
    if (reading.near_row && gap.lines.size() < 2) {
      const std::string_view word = parser.offending_text();
      gap.holds_rows = word == first_word;
      first_word = word;
    }
    gap.lines.push_back(reading);
    gap.texts.emplace_back(line->text);
    gap.has_header |= reading.like_header && parser.style().columns.size() > 1;
    misfits += reading.misfit() ? 1 : 0;
    offset = line->end;
  }
  // Settings below a table do not carry on the rise of its first column.
  const auto is_short_row = [&](const LineReading& line) {
    return line.misfit() && line.words == 0 && trend.continues_to(line.key);
  };
  gap.holds_rows |=
      gap.lines.size() > 1 && is_short_row(gap.lines[0]) && is_short_row(gap.lines[1]);
  return gap;
}

// How many lines from here close the table with its total, mean and so on. A label that comes
// twice, as "total" does in a binding assay, names a group instead.
std::size_t closing_summaries(Input& input, RowParser& parser, std::span<const Column> columns) {
  std::set<std::string> labels;
  bool sure = false;
  for (auto line = line_at(input, 0); line && parser.examine(line->text).is_row;
       line = line_at(input, line->end)) {
    const Summary summary = parser.summary(columns);
    if (summary == Summary::no || !labels.emplace(parser.cells()[0].text).second) return 0;
    sure |= summary == Summary::surely;
  }
  return sure ? labels.size() : 0;
}

class DelimitedSource final : public RowSource {
 public:
  DelimitedSource(Input input, ReadOptions options, EmptyRows empty_rows, std::string sheet)
      : input_(std::move(input)),
        options_(std::move(options)),
        empty_rows_(empty_rows),
        sheet_(std::move(sheet)) {
    table_.source = input_.name();
    for (std::size_t i = 0; i < options_.skip && line_at(input_, 0); ++i) {
      pass_line("skipped as asked");
    }
    // Excel's hint, such as "sep=;".
    const std::string_view hint = line_at(input_, 0).value_or(Line()).text;
    if (!options_.separator && hint.size() == 5 && hint.starts_with("sep=") &&
        hint.find_first_of(",;\t|") == 4)
      options_.separator = hint[4];
    const std::optional<Layout> layout = seek_table(nullptr);
    if (!layout) {
      fail(
          "{} has no rows of numbers; if its cells are parted by an unusual mark, give "
          "--separator, "
          "and put quotes round a label that starts with a comment's mark, such as #",
          table_.source);
    }
    start_table(*layout);
    if (!joins_tables()) skip_to_table(options_.table);
    if (!layout_.doubt.empty()) fail("{}: line {} {}", table_.source, line_, layout_.doubt);
  }

  std::size_t next(std::span<double> block) override {
    std::size_t rows = 0;
    while (!ended_ && (rows + 1) * width() <= block.size()) {
      const std::span<double> room = block.subspan(rows * width());
      std::size_t count = empty_rows_due_ > 0 ? give_empty_row(room) : read_plain_rows(room);
      if (count == 0) count = read_line(room.first(width()));
      trend_.add_column(room.first(count * width()), parser_.key(), width());
      rows += count;
      rows_ += count;
    }
    for (auto& [column, days] : clocks_) {
      for (std::size_t at = column; at < rows * width(); at += width())
        block[at] = days.counted(block[at]);
    }
    return rows;
  }

  [[nodiscard]] std::size_t expected_rows() const override {
    const std::size_t size = input_.size().value_or(0);
    return size > input_.position() ? rows_ + (size - input_.position()) / row_bytes_ + 1 : rows_;
  }

 private:
  [[nodiscard]] bool joins_tables() const { return options_.table == ReadOptions::all_tables; }

  // These three need there to be a next line.
  Line next_line() { return *line_at(input_, 0); }
  LineReading examine_next() { return parser_.examine(next_line().text); }
  void consume(const Line& line) {
    input_.consume(line.end);
    line_ += line.count;
  }

  // Consumes a line. Past a limit, only rows that are left out get an entry of their own.
  void pass_line(std::string_view reason, bool among_rows = false) {
    constexpr std::size_t most_entries = 1000;
    const Line line = next_line();
    std::vector<PassedLines>& passed = table_.passed;
    if (passed.size() >= most_entries && !among_rows && in_table_) {
      reason = "more empty lines and comments, between rows";
      if (overflow_ == 0) overflow_ = passed.size();
    }
    PassedLines* last = passed.empty() ? nullptr : &passed.back();
    if (!among_rows && in_table_ && overflow_ > 0 && overflow_ < passed.size()) {
      passed[overflow_].last = line_;
    } else if (last != nullptr && last->last + 1 == line_ && last->reason == reason) {
      last->last += among_rows ? 1 : line.count;
    } else {
      passed.push_back(
          {line_, among_rows ? line_ : line_ + line.count - 1, std::string(reason), among_rows});
    }
    consume(line);
  }

  // Passes a line above a row that holds none itself, unless it is to count as one.
  void pass_inside(std::string_view reason) {
    const Line line = next_line();
    if (empty_rows_ == EmptyRows::keep && has_only_empty_cells(line.text, parser_.style())) {
      ++empty_rows_due_;
      consume(line);
    } else if (line_kind(line.text, layout_.style.separator) == LineKind::comment &&
               parser_.may_be_labelled_row(line.text)) {
      pass_line("a comment, or a row whose label needs quotes", true);
    } else {
      pass_line(reason);
    }
  }

  std::size_t give_empty_row(std::span<double> room) {
    std::ranges::fill(room.first(width()), NAN);
    --empty_rows_due_;
    return 1;
  }

  // Passes a line outside the table. One that could be a row counts as a row left out.
  void pass_outside(std::string_view reason) {
    const LineReading reading = examine_next();
    const bool could_be_row = reading.is_row && reading.values > 0 && reading.cells >= width() &&
                              (reading.words == 0 || !layout_.has(ColumnStyle::unknown)) &&
                              (layout_.value_columns() > 1 || !layout_.has(ColumnStyle::text));
    if (could_be_row && (options_.table == 0 || joins_tables())) {
      pass_line("like a row, but apart from the table", true);
    } else {
      pass_line(reason);
    }
  }

  // The next table, or the next that rivals an earlier one. It is within the sample last taken.
  std::optional<Layout> seek_table(const Layout* earlier) {
    while (true) {
      const Sample sample = sample_table(input_, options_);
      const std::optional<Layout>& layout = sample.layout;
      if (layout && (earlier == nullptr || layout->rivals(*earlier))) return layout;
      for (std::size_t i = 0; i < sample.lines / (sample.reaches_end ? 1 : 2); ++i) {
        earlier != nullptr ? pass_outside("below the table") : pass_line("above the table");
      }
      if (sample.reaches_end) return std::nullopt;
    }
  }

  bool is_short_row() {
    const LineReading reading = examine_next();
    return reading.words == 0 && reading.values >= std::max<std::size_t>(2, width() - 1);
  }

  void start_table(Layout layout) {
    layout_ = std::move(layout);
    parser_ = RowParser(layout_.style);
    table_.columns = layout_.columns;
    describe_format();
    for (std::size_t line = 0; line < layout_.first_row; ++line) {
      const LineReading reading = examine_next();
      if (reading.kind == LineKind::comment) opening_words_.insert(first_word_of(next_line().text));
      if (line >= layout_.top) {
        titled_ |= line > layout_.top && reading.like_title && reading.words == 1;
        line == layout_.top ? pass_line("header") : pass_inside("header");
      } else if (line + 1 == layout_.first_row && is_short_row()) {
        pass_line("not a whole row", true);
      } else {
        pass_outside("above the table");
      }
    }
    if (const std::optional<Line> line = line_at(input_, 0)) {
      row_bytes_ = line->end;
      parser_.examine(line->text);
      label_times();
    }
    first_line_ = line_;
    trend_ = {};
    rows_ = rows_above_gap_ = 0;
    ended_ = false;
    in_table_ = true;
  }

  void describe_format() {
    table_.format = sheet_.empty() ? describe_style(parser_.style()) : "workbook, sheet " + sheet_;
  }

  void label_times() {
    clocks_.clear();
    for (std::size_t column = 0; column < std::min(width(), parser_.cells().size()); ++column) {
      if (layout_.style.columns[column].kind != ColumnStyle::time) continue;
      const bool clock_only = parser_.cells()[column].text.find(':') < 5;
      table_.columns[column].unit = clock_only ? "s" : dates_unit;
      if (clock_only) clocks_.emplace_back(column, DayCounter());
    }
  }

  void skip_to_table(std::size_t wanted) {
    for (std::size_t table = 1; table < wanted; ++table) {
      std::vector<double> block(64 * width());
      in_earlier_table_ = true;
      while (next(block) > 0) {
      }
      in_earlier_table_ = false;
      std::optional<Layout> layout = seek_table(&layout_);
      if (!layout) fail("{} has only {}", table_.source, count_of(table, "table"));
      // The segments of one record share the header above the first.
      if (!layout->has_header() && layout->columns.size() == width())
        layout->columns = layout_.columns;
      table_.passed = {{1, line_ - 1, "above the table"}};
      overflow_ = 0;
      start_table(*layout);
    }
  }

  std::size_t read_plain_rows(std::span<double> room) {
    std::string_view text = input_.peek(2 * row_bytes_ + 2);
    const std::size_t before = text.size();
    const std::size_t rows = parser_.accept_plain(text, room, table_.columns);
    if (rows > 0) row_bytes_ = (before - text.size()) / rows;
    input_.consume(before - text.size());
    line_ += rows;
    return rows;
  }

  // Returns 1 if the next line is a row. Otherwise deals with it, and returns 0.
  std::size_t read_line(std::span<double> row) {
    const std::optional<Line> line = line_at(input_, 0);
    if (!line) {
      end_table();
      return 0;
    }
    if (!parser_.examine(line->text).is_row) {
      pass_gap(look_ahead(input_, parser_, trend_));
      return 0;
    }
    if (rows_ > 1 && parser_.summary(table_.columns) != Summary::no) {
      std::size_t lines = closing_summaries(input_, parser_, table_.columns);
      if (lines > 0) {
        while (lines-- > 0) pass_line("a summary of the rows above", true);
        return 0;
      }
      examine_next();
    }
    parser_.accept(row, table_.columns);
    consume(*line);
    return 1;
  }

  // The names in a gap that are a header, and not a remark that has a word for each column.
  [[nodiscard]] std::vector<Column> columns_named_in(const Gap& gap) const {
    RowStyle style = parser_.style();
    style.columns.insert(style.columns.begin(), style.margin, {});
    const std::vector<std::string_view> lines(gap.texts.begin(), gap.texts.end());
    const std::optional<Header> header =
        layout_.has_header() ? find_header(lines, style) : std::nullopt;
    if (!header || header->names.size() <= style.margin) return {};
    std::vector<Column> named = named_columns(*header);
    named.erase(named.begin(), named.begin() + style.margin);
    std::set<std::string_view> ours;
    for (const Column& column : layout_.columns) ours.insert(column.name);
    std::size_t shared = 0;
    for (const Column& column : named) shared += column.name.empty() ? 0 : ours.count(column.name);
    const LineReading& line = gap.lines[header->line];
    const bool sure =
        line.kind == LineKind::comment
            ? shared == width() || (shared > 0 && gap.lines[0].kind == LineKind::empty)
            : shared > 0 || (style.separator != ' ' && line.values == 0);
    return sure ? named : std::vector<Column>();
  }

  // Whether the rows below a gap are introduced as the table's first rows were: by a header, by a
  // title, or after an empty line by the same kind of comment.
  [[nodiscard]] bool opens_table(const Gap& gap) const {
    for (std::size_t k = 0; k < gap.lines.size(); ++k) {
      const bool set_apart = k > 0 && gap.lines[k - 1].kind == LineKind::empty;
      if ((titled_ && gap.lines[k].like_title) ||
          (set_apart && gap.lines[k].kind == LineKind::comment &&
           opening_words_.contains(first_word_of(gap.texts[k]))))
        return true;
    }
    return !columns_named_in(gap).empty();
  }

  void require_same_columns(const Gap& gap) const {
    const std::vector<Column> named = columns_named_in(gap);
    const auto same = [](const Column& theirs, const Column& ours) {
      return theirs.name == ours.name &&
             (theirs.unit.empty() || ours.unit.empty() || theirs.unit == ours.unit);
    };
    if (named.empty() || std::ranges::equal(named, layout_.columns, same)) return;
    fail(
        "{}: the header above line {} has other columns than the first, so the tables cannot be "
        "joined; choose one with --table, or join them by place with --header no",
        table_.source, line_ + gap.lines.size());
  }

  // A gap is harmless, or holds a damaged row, or ends the table.
  void pass_gap(const Gap& gap) {
    // It comes here again after each misfit, and is judged as a whole only the first time.
    const auto is_empty = [](const LineReading& line) { return line.kind == LineKind::empty; };
    if (gap.row_follows && !std::ranges::all_of(gap.lines, is_empty) &&
        rows_ > std::exchange(rows_above_gap_, rows_)) {
      if (joins_tables()) require_same_columns(gap);
      if (!joins_tables() && opens_table(gap)) return end_table();
    }
    const auto misfit = std::ranges::find_if(gap.lines, &LineReading::misfit);
    const bool touches_rows = misfit == gap.lines.begin();
    const bool same_table = gap.row_follows && !gap.restarts && !gap.has_header;
    const bool harmless = misfit == gap.lines.end() && !gap.restarts;
    const bool damaged = misfit != gap.lines.end() && !(joins_tables() && misfit->like_title) &&
                         (rows_ == 0 ||
                          (touches_rows && (same_table || misfit->like_row ||
                                            (gap.holds_rows && options_.table == 0))) ||
                          (same_table && (misfit->like_row || gap.continues)));
    if (!harmless && !damaged && !joins_tables()) {
      if (touches_rows && misfit->values > 0 && !gap.row_follows) pass_last_rows();
      end_table();
      return;
    }
    for (auto line = gap.lines.begin(); line != misfit; ++line) {
      if (line->kind == LineKind::empty && !gap.row_follows) {
        pass_line("empty");
      } else {
        pass_inside(line->kind == LineKind::empty ? "empty" : "comment");
      }
    }
    if (misfit == gap.lines.end()) return;
    if (damaged && !options_.skip_bad_rows && !in_earlier_table_) refuse_line();
    if (damaged || misfit->values > misfit->words) {
      pass_line("not a readable row", true);
      return;
    }
    pass_line("between tables");
    trend_ = {};
  }

  void pass_last_rows() {
    std::optional<Line> line;
    do {
      pass_line("not a whole row", true);
      line = line_at(input_, 0);
    } while (line && parser_.examine(line->text).near_row);
  }

  [[noreturn]] void refuse_line() {
    const bool may_be_title = examine_next().like_title && rows_ > 0;
    const bool may_be_header =
        line_ == first_line_ && !layout_.has_header() &&
        !(parser_.cells().empty() || is_value(meaning_of(parser_.cells()[0].text)));
    fail("{}: line {} {} --skip-bad-rows to leave such lines out{}", table_.source, line_,
         parser_.complaint(table_.columns),
         may_be_header  ? "; if the line names the columns, use --header yes"
         : may_be_title ? "; if it is a title between segments, join them with --table all"
                        : "");
  }

  void end_table() {
    ended_ = true;
    in_table_ = false;
    describe_format();
    layout_.run.weight *= static_cast<double>(rows_) / static_cast<double>(layout_.rows + 1);
    if (in_earlier_table_) return;
    if (rows_ == 0) fail("{} has no readable rows of numbers", table_.source);
    if (options_.table != 0) {
      while (line_at(input_, 0)) pass_line("below the table");
      return;
    }
    const std::optional<Layout> other = seek_table(&layout_);
    if (!other) return;
    for (std::size_t line = 0; line < other->first_row; ++line) pass_line("");
    fail(
        "{0} holds several tables: one of {1} starts on line {2}, and another on line {3}; choose "
        "with "
        "--table {4}1, --table {4}2 and so on, or join those with the same columns by --table "
        "{4}all",
        table_.source, count_of(rows_, "row"), first_line_, line_,
        sheet_.empty() ? "" : shell_word(sheet_) + ":");
  }

  Input input_;
  ReadOptions options_;
  EmptyRows empty_rows_;
  std::string sheet_;
  std::size_t empty_rows_due_ = 0;
  Layout layout_;
  RowParser parser_;
  Trend trend_;
  /// The columns that hold a time with no date.
  std::vector<std::pair<std::size_t, DayCounter>> clocks_;
  /// The number of the next line, and of the table's first row.
  std::size_t line_ = 1;
  std::size_t first_line_ = 1;
  std::size_t rows_ = 0;
  std::size_t rows_above_gap_ = 0;
  std::size_t row_bytes_ = 1;
  /// Those of the comments above the table.
  std::set<std::string> opening_words_;
  /// A title stands between the header and the first row.
  bool titled_ = false;
  /// The entry of `passed` that stands for all the later empty lines and comments.
  std::size_t overflow_ = 0;
  bool in_table_ = false;
  bool in_earlier_table_ = false;
  bool ended_ = false;
};

}  // namespace

std::unique_ptr<RowSource> open_delimited(Input input, const ReadOptions& options,
                                          EmptyRows empty_rows, std::string sheet) {
  if (options.decimal && options.decimal != '.' && options.decimal != ',') {
    fail("the decimal mark must be a point or a comma");
  }
  if (options.separator &&
      (is_digit(*options.separator) || *options.separator == '\0' ||
       std::string_view("\r\n\".+-eE").find(*options.separator) != std::string_view::npos)) {
    fail("{} cannot separate cells", excerpt({&*options.separator, 1}));
  }
  return std::make_unique<DelimitedSource>(std::move(input), options, empty_rows, std::move(sheet));
}

}  // namespace talweg::io
