// talweg simulate: synthetic data from a formula.
#include "talweg/simulate.hpp"

#include "core/fail.hpp"
#include "core/text.hpp"
#include "output.hpp"

namespace talweg::cli {
namespace {

Options simulate_options() {
  return {
      {"--range", Takes::one, "LO:HI", "The ends of x; 0:1 by default"},
      {"--points", Takes::one, "N", "The number of rows; 100 by default"},
      {"--noise", Takes::one, "S|poisson", "Gaussian noise of this standard deviation, or counts"},
      {"--seed", Takes::one, "N", "The seed of the noise"},
      {"--out", Takes::output, "FILE.csv", "Where to write; standard output by default"}};
}

int run_simulate(const Arguments& arguments) {
  if (arguments.words().size() != 1)
    fail("simulate needs one model, in quotes, and then values such as a=1");
  SimulateOptions options = {.values = arguments.starts(),
                             .poisson = equal_ignoring_case(arguments.text("--noise"), "poisson")};
  options.range = arguments.interval("--range").value_or(options.range);
  options.points = arguments.count("--points").value_or(options.points);
  options.seed = arguments.count("--seed").value_or(options.seed);
  if (!options.poisson) options.noise = arguments.number("--noise").value_or(0);
  write_table(arguments.has("--out") ? arguments.text("--out") : "-",
              simulate(arguments.words()[0], options), "Synthetic data made by talweg simulate");
  return exit_converged;
}

const Registration simulate_command(
    {"simulate", "MODEL name=value...", "Make synthetic data from a formula",
     "talweg simulate 'a*exp(-k*x)' a=5 k=1.3 --range 0:4 --noise 0.05", simulate_options,
     run_simulate});

}  // namespace
}  // namespace talweg::cli
