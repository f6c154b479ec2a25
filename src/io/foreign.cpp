// Recognising files that cannot be read, so that the message can say what to do.
#include <algorithm>
#include <array>

#include "core/fail.hpp"
#include "core/text.hpp"
#include "io/libsvm.hpp"
#include "io/row_source.hpp"

namespace talweg::io {
namespace {

using namespace std::string_view_literals;

struct Signature {
  std::string_view start;
  std::string_view description;
};

constexpr std::string_view utf16_advice = "UTF-16 text, not UTF-8; give --encoding utf-16";
constexpr std::string_view utf32_advice = "UTF-32 text, not UTF-8; give --encoding utf-32";
constexpr std::string_view markup_advice = "XML or HTML; export its table as CSV";

constexpr std::array<Signature, 18> signatures = {{
    {"\xD0\xCF\x11\xE0", "an old or a locked workbook; save it as .xlsx or CSV, with no password"},
    {"\xFF\xFE\0\0"sv, utf32_advice},
    {"\0\0\xFE\xFF"sv, utf32_advice},
    {"\xFF\xFE", utf16_advice},
    {"\xFE\xFF", utf16_advice},
    {"\x1F\x8B", "compressed with gzip; pipe it through zcat and give - as the file"},
    {"\xFD"
     "7zXZ",
     "compressed with xz; pipe it through xzcat and give - as the file"},
    {"\x28\xB5\x2F\xFD", "compressed with zstd; pipe it through zstdcat and give - as the file"},
    {"BZh9", "compressed with bzip2; pipe it through bzcat and give - as the file"},
    {"\x89HDF", "an HDF5 file; save the array as .npy or CSV"},
    {"MATLAB 5", "a MATLAB file; save the array as CSV, with writematrix"},
    {"MATLAB 7", "a MATLAB file; save the array as CSV, with writematrix"},
    {"PAR1\x15", "a Parquet file; save the table as CSV"},
    {"%PDF-", "a PDF document; copy its table into a CSV file"},
    {"{\\rtf", "rich text; save it as plain text"},
    {"<?xml", markup_advice},
    {"<!DOCTYPE", markup_advice},
    {"<html", markup_advice},
}};

std::string_view binary_advice(std::string_view start) {
  std::array<std::size_t, 2> zeros{};
  std::size_t controls = 0;
  const std::string_view unpadded = start.substr(0, start.find_last_not_of("\0\x1A"sv) + 1);
  for (std::size_t i = 0; i < unpadded.size(); ++i) {
    const auto byte = static_cast<unsigned char>(unpadded[i]);
    zeros[i % 2] += byte == 0 ? 1 : 0;
    controls += byte < ' ' && (byte < '\t' || byte > '\r') ? 1 : 0;
  }
  const auto [fewer, more] = std::minmax(zeros[0], zeros[1]);
  if (fewer == 0 && 3 * more > unpadded.size())
    return zeros[0] == 0 ? utf16_advice : "UTF-16 text, not UTF-8; give --encoding utf-16be";
  if (30 * controls <= unpadded.size() && !unpadded.empty()) return {};
  return "a binary file; export it as text or CSV from the program that made it";
}

bool starts_like_json(std::string_view start) {
  start = trim(start);
  if (!start.starts_with('{') && !start.starts_with('[')) return false;
  const std::string_view inside = trim(start.substr(1));
  return inside.starts_with('{') || inside.starts_with('[') ||
         (start[0] == '{' && inside.starts_with('"') && start.find("}\n") > start.find('\n'));
}

// One pair alone, as in "1 13:05", may be a time. "+1 1:0.7 3:-1" is not.
bool starts_like_libsvm(std::string_view start) {
  const std::string_view line = trim(start.substr(0, start.find('\n')));
  const auto pairs = std::ranges::count(line, ':');
  Input alone(line, "");
  return pairs > 1 && pairs == std::ranges::count(line, ' ') && is_libsvm(alone);
}

std::string_view foreign_description(std::string_view start) {
  for (const Signature& signature : signatures) {
    if (start.starts_with(signature.start)) return signature.description;
  }
  if (starts_like_json(start)) return "JSON; export its table as CSV";
  if (starts_like_libsvm(start)) return "in LIBSVM's sparse format, which only train reads";
  return binary_advice(start);
}

}  // namespace

void require_plain_text(Input& input) {
  constexpr std::size_t bytes_judged = 2048;
  const std::string_view start = input.peek(bytes_judged).substr(0, bytes_judged);
  if (start.empty()) fail("{} is empty", input.name());
  const std::string_view description = foreign_description(start);
  if (!description.empty()) fail("{} is {}", input.name(), description);
}

}  // namespace talweg::io
