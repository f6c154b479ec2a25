// Reads a job's folder.
#include "job.hpp"

#include <fstream>
#include <iterator>
#include <sstream>

namespace bench {

Job::Job(const std::filesystem::path& folder) {
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    std::ifstream file(entry.path(), std::ios::binary);
    const std::string name = entry.path().stem();
    if (entry.path().extension() == ".txt") std::getline(file, texts_[name], '\0');
    if (entry.path().extension() != ".f64") continue;
    std::vector<double>& values = numbers_[name];
    values.resize(entry.file_size() / sizeof(double));
    file.read(reinterpret_cast<char*>(values.data()), std::streamsize(entry.file_size()));
  }
}

const std::vector<double>& Job::numbers(const std::string& name) const {
  static const std::vector<double> none;
  return numbers_.contains(name) ? numbers_.at(name) : none;
}

double Job::number(const std::string& name) const {
  return numbers(name).empty() ? 0 : numbers(name)[0];
}

std::size_t Job::count(const std::string& name) const {
  return static_cast<std::size_t>(number(name));
}

std::string Job::text(const std::string& name) const {
  return texts_.contains(name) ? texts_.at(name) : "";
}

std::vector<std::string> Job::words(const std::string& name) const {
  std::istringstream stream(text(name));
  return {std::istream_iterator<std::string>(stream), {}};
}

}  // namespace bench
