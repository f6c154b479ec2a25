// talweg show and talweg simulate: how a file was read, and synthetic data from a formula.
#include "core/text.hpp"
#include "input.hpp"
#include "output.hpp"
#include "report/table_report.hpp"

namespace talweg::cli {
namespace {

Options show_options() { return offer<ReadOptions>() + Options{json_option}; }

int run_show(const Arguments& arguments) {
  const Table table = read(arguments.files(1, 1)[0], given<ReadOptions>(arguments));
  print_report(arguments, arguments.has("--json") ? table_json(table) : table_text(table));
  return exit_converged;
}

const Registration show_command({"show", "FILE", "Show how a file is read",
                                 "talweg show spectrum.csv", show_options, run_show});

Options simulate_options() {
  return offer<SimulateOptions>() +
         Options{
             {"--noise", Takes::one, "S|poisson|events",
              "Gaussian noise of this standard deviation; counts; or events of that density"},
             {"--out", Takes::output, "FILE.csv", "Where to write; standard output by default"}};
}

int run_simulate(const Arguments& arguments) {
  const std::string& model = arguments.formula();
  auto options = given<SimulateOptions>(arguments);
  options.values = arguments.starts();
  options.poisson = equal_ignoring_case(arguments.text("--noise"), "poisson");
  options.events = equal_ignoring_case(arguments.text("--noise"), "events");
  if (!options.poisson && !options.events) options.noise = given<double>(arguments, "--noise");
  write_table(arguments.has("--out") ? arguments.text("--out") : "-", simulate(model, options),
              "# Synthetic data made by talweg simulate\n");
  return exit_converged;
}

const Registration simulate_command(
    {"simulate", "MODEL name=value...", "Make synthetic data from a formula",
     "talweg simulate 'a*exp(-k*x)' a=5 k=1.3 --range 0:4 --noise 0.05", simulate_options,
     run_simulate});

}  // namespace
}  // namespace talweg::cli
