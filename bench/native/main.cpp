// Runs the C++ contenders for the job in a folder, as bench/speed asks. It prints their names on
// one line, and then answers each "CONTENDER TOLERANCE REPEATS" with "SECONDS OBJECTIVE". No
// repeats means to hand free memory back, so that the next run's peak can be seen.
#include <fmt/format.h>
#include <gsl/gsl_errno.h>
#include <malloc.h>

#include <chrono>
#include <iostream>

#include "job.hpp"

int main(int count, char** words) {  // NOLINT(bugprone-exception-escape)
  using namespace bench;
  if (count != 2) return 2;
  gsl_set_error_handler_off();
  const std::map<std::string, Contenders (*)(const Job&)> kinds = {
      {"fit", for_fit},         {"shapes", for_shapes}, {"groups", for_groups},
      {"batch", for_batch},     {"peaks", for_peaks},   {"picture", for_picture},
      {"minimum", for_minimum}, {"root", for_root},     {"training", for_training},
      {"reading", for_reading}};
  const Job job(words[1]);
  const Contenders contenders = kinds.at(job.text("kind"))(job);
  for (const Contender& contender : contenders) std::cout << contender.name << '\t';
  std::cout << '\n';

  std::size_t index = 0;
  double tolerance = 0;
  for (int repeats = 0; std::cin >> index >> tolerance >> repeats;) {
    if (repeats == 0) malloc_trim(0);
    double objective = 0;
    const auto begin = std::chrono::steady_clock::now();
    for (int k = 0; k < repeats; ++k) objective = contenders.at(index).run(tolerance);
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - begin;
    std::cout << fmt::format("{} {}\n", taken.count(), objective);
  }
}
