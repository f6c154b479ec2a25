// The contenders for reading a CSV file of numbers. The objective is the number of rows.
#include <fast_float/fast_float.h>

#include <algorithm>
#include <fstream>

#include "job.hpp"
#include "talweg/read.hpp"

namespace bench {
namespace {

// A loop that is told the file's layout, and checks nothing.
double by_fast_float(const std::string& path) {
  std::ifstream file(path);
  std::string text;
  std::getline(file, text);
  std::vector<std::vector<double>> columns(std::ranges::count(text, ',') + 1);
  text.resize(1 << 16);
  for (std::size_t kept = 0; file;) {
    file.read(text.data() + kept, std::streamsize(text.size() - kept));
    const char* filled = text.data() + kept + file.gcount();
    const char* at = text.data();
    const char* end = at + (std::string_view(at, filled).rfind('\n') + 1);
    while (at < end) {
      for (auto& column : columns)
        at = fast_float::from_chars(at, end, column.emplace_back()).ptr + 1;
    }
    kept = std::copy(end, filled, text.data()) - text.data();
  }
  return static_cast<double>(columns[0].size());
}

}  // namespace

Contenders for_reading(const Job& job) {
  const std::string path = job.text("path");
  return {{"Talweg", [=](double) { return static_cast<double>(talweg::read(path).rows()); }},
          {"fast_float loop", [=](double) { return by_fast_float(path); }}};
}

}  // namespace bench
