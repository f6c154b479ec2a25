// Office Open XML workbooks (ECMA-376). A sheet becomes delimited text with a line for each row, so
// that one set of rules finds the tables and headers of both.
#include <zip.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <filesystem>
#include <map>
#include <pugixml.hpp>
#include <utility>

#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "core/library.hpp"
#include "core/printable.hpp"
#include "core/text.hpp"
#include "io/layout.hpp"
#include "io/row_source.hpp"

#ifdef TALWEG_ZIP_LIBRARY
#define ZIP(function) TALWEG_LOADED(TALWEG_ZIP_LIBRARY, function)
#else
#define ZIP(function) function
#endif

namespace talweg::io {
namespace {

// The parts of a workbook, which together may unpack to only so much.
class Package {
 public:
  explicit Package(Input input) : name_(input.name()) {
    constexpr std::size_t largest_file = 256 << 20;
    constexpr std::size_t largest_unpacked = 1 << 30;
    if (input.size() > largest_file || input.peek(largest_file + 1).size() > largest_file)
      fail("{} is over the limit of 256 MB for a workbook; save the sheet as CSV", name_);
    bytes_ = input.peek(0);
    limit_ = std::min(most_unpacked(bytes_.size()), largest_unpacked);
    zip_source_t* source = ZIP(zip_source_buffer_create)(bytes_.data(), bytes_.size(), 0, nullptr);
    archive_.reset(ZIP(zip_open_from_source)(source, ZIP_RDONLY, nullptr));
    if (archive_) return;
    ZIP(zip_source_free)(source);
    refuse("its archive cannot be opened");
  }

  [[nodiscard]] const std::string& name() const { return name_; }

  [[noreturn]] void refuse(std::string_view damage) const {
    fail("{} is a damaged workbook: {}; save it again, or as CSV", name_, damage);
  }

  /// Counts bytes that are about to be made.
  void spend(std::size_t bytes) {
    if (bytes > limit_ - spent_) {
      fail("{} unpacks to over {} MB, the limit for a workbook of its size; save the sheet as CSV",
           name_, limit_ >> 20);
    }
    spent_ += bytes;
  }

  /// Empty if there is no such part. Elements and attributes lose the prefixes of their namespaces.
  pugi::xml_document part(const std::string& path) {
    pugi::xml_document document;
    zip_stat_t entry;
    if (ZIP(zip_stat)(archive_.get(), path.c_str(), ZIP_FL_NOCASE, &entry) != 0) return document;
    spend(entry.size);
    const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file(
        ZIP(zip_fopen_index)(archive_.get(), entry.index, 0), ZIP(zip_fclose));
    const auto xml = std::make_unique_for_overwrite<char[]>(entry.size + 1);
    // Only a read that reaches the end verifies the checksum.
    const bool whole =
        file && std::cmp_equal(ZIP(zip_fread)(file.get(), xml.get(), entry.size), entry.size) &&
        ZIP(zip_fread)(file.get(), xml.get() + entry.size, 1) == 0;
    constexpr unsigned parsing = pugi::parse_default | pugi::parse_ws_pcdata_single;
    if (!whole || !document.load_buffer(xml.get(), entry.size, parsing))
      refuse(excerpt(path) + " cannot be read");
    document.find_node(drop_prefixes);
    return document;
  }

  /// The paths of the parts that one refers to, by their ids and by their kinds.
  std::map<std::string, std::string> relations(const std::filesystem::path& from) {
    const std::filesystem::path folder = from.parent_path();
    const pugi::xml_document list = part(folder / "_rels" / (from.filename() += ".rels"));
    std::map<std::string, std::string> paths;
    for (const pugi::xml_node relation : list.document_element().children()) {
      const std::string_view kind = relation.attribute("Type").value();
      paths[relation.attribute("Id").value()] =
          paths[std::string(kind.substr(kind.rfind('/') + 1))] =
              (folder / relation.attribute("Target").value()).lexically_normal().relative_path();
    }
    return paths;
  }

 private:
  // Returns false, so that a search visits every node.
  static bool drop_prefixes(pugi::xml_node node) {
    const auto shorten = [](auto named) {
      const std::string_view name = named.name();
      const std::size_t colon = name.find(':');
      if (colon != name.npos) named.set_name(std::string(name.substr(colon + 1)).c_str());
    };
    shorten(node);
    if (std::string_view(node.name()) == "sheet") std::ranges::for_each(node.attributes(), shorten);
    return false;
  }

  std::string name_;
  std::string bytes_;
  std::unique_ptr<zip_t, void (*)(zip_t*)> archive_{nullptr, ZIP(zip_discard)};
  std::size_t limit_ = 0;
  std::size_t spent_ = 0;
};

// Text that may come in runs of several fonts, as a quoted cell on one line.
std::string quoted_cell(std::string_view plain, pugi::xml_node runs = {}) {
  std::string text = std::string(plain) + runs.child_value("t");
  for (const pugi::xml_node run : runs.children("r")) text += run.child_value("t");
  constexpr std::string_view carriage_return = "_x000D_";
  std::string cell;
  for (std::string_view rest = text; !rest.empty();) {
    const bool escaped = rest.starts_with(carriage_return);
    const char c = rest[0];
    if (!escaped) cell.append(c == '"' ? 2 : 1, c == '\t' || is_line_end(c) ? ' ' : c);
    rest.remove_prefix(escaped ? carriage_return.size() : 1);
  }
  return cell.empty() ? cell : '"' + cell + '"';
}

// A date is a count of days that only its format tells from other numbers.
enum class Shown { number, time, date };

Shown shown_by_code(std::string_view code) {
  std::string letters;
  for (std::size_t at = 0; at < code.size(); ++at) {
    const std::string next = lower_case(code.substr(at + 1, 2));
    const bool elapsed = code[at] == '[' && next.find_first_not_of("hms]") == next.npos;
    if (code[at] == '"' || (code[at] == '[' && !elapsed)) {
      at = std::min(code.find(code[at] == '"' ? '"' : ']', at + 1), code.size());
    } else if (code[at] == '\\' || code[at] == '_' || code[at] == '*') {
      ++at;
    } else {
      letters += code[at];
    }
  }
  const auto has = [&](const char* any) { return letters.find_first_of(any) != letters.npos; };
  if (has("#?") || letters.starts_with('0')) return Shown::number;
  if (has("yYdD")) return Shown::date;
  if (has("hHsS")) return Shown::time;
  return has("mM") ? Shown::date : Shown::number;
}

// For each style of cell. The standard fixes the formats that have low numbers.
std::vector<Shown> shown_by_styles(pugi::xml_node styles) {
  std::map<int, Shown> formats;
  for (int id = 14; id <= 58; ++id) {
    if (id <= 22 || (id >= 27 && id <= 36) || id >= 50) formats[id] = Shown::date;
  }
  for (const int id : {18, 19, 20, 21, 32, 33, 45, 46, 47}) formats[id] = Shown::time;
  for (const pugi::xml_node format : styles.child("numFmts").children()) {
    formats[format.attribute("numFmtId").as_int()] =
        shown_by_code(format.attribute("formatCode").value());
  }
  std::vector<Shown> shown;
  for (const pugi::xml_node style : styles.child("cellXfs").children("xf"))
    shown.push_back(formats[style.attribute("numFmtId").as_int()]);
  return shown;
}

// To the millisecond, which is all that a spreadsheet keeps.
std::string moment_text(double days, Shown shown, bool from_1904) {
  using namespace std::chrono;
  constexpr double last_day = 2'958'465;  // Of the year 9999.
  constexpr double longest_duration = 9999.0 / 24;
  if (!(days >= 0 && days <= last_day)) return "out_of_range";
  milliseconds time(std::llround(days * 86'400'000));
  std::string text;
  if (shown == Shown::date || days > longest_duration) {
    // The count from 1900 includes a 29 February that never was, as day 60.
    const sys_days origin = from_1904 ? 1904y / 1 / 1 : 1899y / 12 / (days < 60 ? 31 : 30);
    const auto whole = floor<std::chrono::days>(time);
    const year_month_day date(origin + whole);
    time -= whole;
    text = fmt::format("{}-{:02}-{:02} ", static_cast<int>(date.year()),
                       static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()));
  }
  return fmt::format("{}{}:{:02}:{:02}.{:03}", text, time / 1h, time / 1min % 60, time / 1s % 60,
                     time.count() % 1000);
}

struct Sheet {
  std::string name;
  std::string path;
  bool hidden = false;
  std::string text;
  /// Why it cannot be read, which matters only if it is chosen.
  std::string fault;
};

class Workbook {
 public:
  Workbook(Input input, const ReadOptions& options)
      : package_(std::move(input)), options_(options) {
    const std::string path = package_.relations("")["officeDocument"];
    const pugi::xml_document book = package_.part(path.ends_with(".xml") ? path : "");
    if (!book.child("workbook")) {
      fail(
          "{} is an archive, but no .xlsx workbook; unpack it, save the sheet as .xlsx or CSV, or "
          "save one array of an .npz with numpy.save",
          package_.name());
    }
    const pugi::xml_node root = book.document_element();
    from_1904_ = root.child("workbookPr").attribute("date1904").as_bool();
    uncalculated_ = root.child("calcPr").attribute("fullCalcOnLoad").as_bool();
    std::map<std::string, std::string> parts = package_.relations(path);
    for (const pugi::xml_node sheet : root.child("sheets").children("sheet")) {
      sheets.push_back({printable(sheet.attribute("name").value()),
                        parts[sheet.attribute("id").value()],
                        std::string_view(sheet.attribute("state").value()).ends_with("idden")});
    }
    const pugi::xml_document strings = package_.part(parts["sharedStrings"]);
    for (const pugi::xml_node item : strings.document_element().children("si"))
      strings_.push_back(quoted_cell("", item));
    shown_ = shown_by_styles(package_.part(parts["styles"]).document_element());
  }

  /// Fills in the sheet's text. Every row that is not empty gets the same number of cells.
  void unpack(Sheet& sheet) {
    const pugi::xml_document document = package_.part(sheet.path);
    if (!document.first_child())
      package_.refuse("the sheet " + excerpt(sheet.name) + " is missing");
    std::vector<std::pair<std::string, std::size_t>> lines;
    std::size_t width = 0;
    for (const pugi::xml_node row :
         document.document_element().child("sheetData").children("row")) {
      constexpr std::size_t most_rows = 1 << 20;
      const std::size_t number = row.attribute("r").as_ullong(lines.size() + 1);
      if (number <= lines.size() || number > most_rows)
        package_.refuse("its rows are out of order");
      package_.spend(number - lines.size());
      lines.resize(number);
      lines.back() = line_of(row, sheet);
      width = std::max(width, lines.back().second);
      abandon_if_interrupted();
    }
    for (const auto& [line, cells] : lines) {
      const std::size_t padding = cells == 0 ? 0 : width - cells;
      package_.spend(padding);
      sheet.text.append(line).append(padding, *options_.separator).append(1, '\n');
    }
  }

  std::vector<Sheet> sheets;

 private:
  // The line, and the number of its cells.
  std::pair<std::string, std::size_t> line_of(pugi::xml_node row, Sheet& sheet) {
    constexpr std::size_t widest_sheet = 1 << 14;
    std::string line;
    std::size_t cells = 0;
    std::size_t column = 0;
    for (const pugi::xml_node cell : row.children("c")) {
      std::size_t named = 0;
      for (const char c : std::string_view(cell.attribute("r").value()).substr(0, 4))
        named = c >= 'A' && c <= 'Z' ? 26 * named + (c - 'A' + 1) : named;
      column = named > 0 ? named : column + 1;
      if (column <= cells || column > widest_sheet) package_.refuse("its cells are out of order");
      const std::string text = text_of_cell(cell, sheet);
      if (text.empty()) continue;
      const std::size_t separators =
          column - std::max<std::size_t>(std::exchange(cells, column), 1);
      package_.spend(separators + text.size());
      line.append(separators, *options_.separator).append(text);
    }
    return {std::move(line), cells};
  }

  std::string text_of_cell(pugi::xml_node cell, Sheet& sheet) const {
    const std::string_view type = cell.attribute("t").value();
    const std::string_view value = cell.child_value("v");
    const auto note_fault = [&](std::string_view fault) {
      if (sheet.fault.empty())
        sheet.fault = fmt::format("cell {} {}", printable(cell.attribute("r").value()), fault);
    };
    // Programs that write formulas and cannot calculate them store nothing, or a zero.
    if (cell.child("f") && (value.empty() ? type != "str" : uncalculated_ && value == "0")) {
      if (std::ranges::count(options_.missing, "formula") == 0) {
        note_fault(
            "has a formula but not its value; have a spreadsheet calculate and save it, or "
            "give --missing formula");
      }
      return "#N/A";
    }
    if (value.empty() && type != "inlineStr") return {};
    if (type == "e") return "#N/A";
    if (type == "b") return value == "0" ? "FALSE" : "TRUE";
    if (type.empty() || type == "n") return number_cell(value, cell.attribute("s").as_ullong());
    const std::size_t index = cell.child("v").text().as_ullong();
    if (type == "s" && index >= strings_.size()) package_.refuse("a cell's text is missing");
    std::string text = type == "s" ? strings_[index] : quoted_cell(value, cell.child("is"));
    if (!options_.decimal && text.size() > 2 && is_digit(text[text.size() - 2]) &&
        meaning_of(std::string_view(text).substr(1, text.size() - 2)) == Meaning::by_comma)
      note_fault("has the text " + text + ", which is ambiguous; give --decimal comma or point");
    return text;
  }

  [[nodiscard]] std::string number_cell(std::string_view stored, std::size_t style) const {
    const std::optional<double> number = to_number(stored);
    if (!number) return quoted_cell(stored);
    if (style < shown_.size() && shown_[style] != Shown::number)
      return moment_text(*number, shown_[style], from_1904_);
    std::string text = fmt::format("{}", *number);
    std::ranges::replace(text, '.', options_.decimal.value_or('.'));
    return text.find(*options_.separator) == text.npos ? text : quoted_cell(text);
  }

  Package package_;
  const ReadOptions& options_;
  bool from_1904_ = false;
  bool uncalculated_ = false;
  std::vector<std::string> strings_;
  std::vector<Shown> shown_;
};

// By its name, or else its number.
Sheet& sheet_named(std::vector<Sheet>& sheets, const TableChoice& choice, const std::string& file) {
  std::vector<std::string> names;
  for (Sheet& sheet : sheets) {
    if (!choice.name.empty() && equal_ignoring_case(sheet.name, choice.name)) return sheet;
    names.push_back(sheet.name);
  }
  if (choice.number >= 1 && choice.number <= sheets.size()) return sheets[choice.number - 1];
  fail("{} has no sheet {}: it has {}{}", file,
       choice.name.empty() ? std::to_string(choice.number) : excerpt(choice.name),
       list_in_words(names), suggestion(choice.name, names));
}

// The visible sheets that hold more than notes and settings, as `Layout::rivals` judges them.
std::vector<Sheet> sheets_with_tables(Workbook& book, const ReadOptions& options) {
  std::vector<std::pair<Layout, Sheet*>> found;
  for (Sheet& sheet : book.sheets) {
    if (sheet.hidden) continue;
    book.unpack(sheet);
    Input text(sheet.text, sheet.name);
    if (const auto layout = sample_table(text, options).layout) found.emplace_back(*layout, &sheet);
  }
  const auto heaviest =
      std::ranges::max_element(found, {}, [](const auto& each) { return each.first.run.weight; });
  std::vector<Sheet> chosen;
  for (const auto& [layout, sheet] : found) {
    if (sheet == heaviest->second || layout.rivals(heaviest->first))
      chosen.push_back(std::move(*sheet));
  }
  return chosen;
}

}  // namespace

std::unique_ptr<RowSource> open_workbook(Input input, const ReadOptions& options,
                                         EmptyRows empty_rows) {
  const std::string file = input.name();
  ReadOptions stored = options;
  stored.separator = options.separator.value_or('\t');
  Workbook book(std::move(input), stored);
  ReadOptions reading = stored;
  reading.decimal = options.decimal.value_or('.');

  // No sheet's name has a colon, so "Kinetics:2" is the second table on that sheet.
  const std::string_view choice = options.table.name;
  const std::size_t colon = choice.find(':');
  std::vector<Sheet> chosen;
  if (options.table == ReadOptions::all_tables || (options.table == 0 && choice.empty())) {
    chosen = sheets_with_tables(book, reading);
  } else {
    const TableChoice sheet = choice.empty() ? options.table : TableChoice(choice.substr(0, colon));
    book.unpack(chosen.emplace_back(sheet_named(book.sheets, sheet, file)));
    reading.table = colon == choice.npos ? TableChoice() : TableChoice(choice.substr(colon + 1));
    if (colon != choice.npos && reading.table == 0) fail("--table takes a number or all after ':'");
  }
  if (chosen.empty()) fail("{} has no visible sheet with rows of numbers", file);

  std::vector<std::string> names(chosen.size());
  std::ranges::transform(chosen, names.begin(), &Sheet::name);
  if (chosen.size() > 1 && options.table == 0) {
    fail(
        "{} has tables on the sheets {}; choose with --table {}, or join those with the same "
        "columns by --table all",
        file, list_in_words(names), shell_word(names[0]));
  }
  Spool text(file);
  for (const Sheet& sheet : chosen) {
    if (!sheet.fault.empty()) fail("{}: on the sheet {}, {}", file, sheet.name, sheet.fault);
    text.write(sheet.text);
    if (&sheet != &chosen.back()) text.write("\n");
  }
  return open_delimited(text.finish(), reading, empty_rows, list_in_words(names));
}

}  // namespace talweg::io
