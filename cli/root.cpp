// talweg root: one equation, or a system with as many equations as unknowns.
#include "talweg/root.hpp"

#include "input.hpp"
#include "pictures.hpp"

namespace talweg::cli {
namespace {

Options root_options() {
  return offer<RootOptions>() +
         Options{{"--trace", Takes::output, "FILE.csv", "Write every iterate"}} +
         result_options("convergence");
}

void write_trace(const std::string& path, const RootResult& result) {
  std::vector<std::string> names = {"iteration"};
  for (const Estimate& unknown : result.parameters) {
    if (unknown.role == Role::free) names.push_back(unknown.name);
  }
  names.emplace_back("residual");
  CsvFile file(path, names);
  for (std::size_t k = 0; k < result.trace.size(); ++k) {
    file.number(static_cast<double>(k));
    for (const double value : result.trace[k]) file.number(value);
    file.row({&result.trace.objective[k], 1});
  }
  file.commit();
}

RootResult root_with_progress(const Equations& equations, RootOptions options) {
  ProgressLine line;
  options.callback = [&](const Iterate& iterate) {
    line.update(iterate, "residual");
    return true;
  };
  return root(equations, options);
}

int run_root(const Arguments& arguments) {
  if (arguments.words().empty()) arguments.refuse_words();
  const Pictures pictures(arguments);
  auto options = given<RootOptions>(arguments);
  options.trace = arguments.has("--trace") || pictures.wanted();
  const RootResult result = root_with_progress(arguments.words(), std::move(options));
  if (arguments.has("--trace")) write_trace(arguments.text("--trace"), result);
  return pictures.conclude(result);
}

const Registration root_command({"root", "EQUATION... [name=start...]",
                                 "Solve an equation, or a system of them",
                                 "talweg root 'x^2 + y^2 == 4' 'y == exp(x)' x=1 y=1", root_options,
                                 run_root});

}  // namespace
}  // namespace talweg::cli
