// Fits a decay to synthetic data, first as a lambda and then as a formula with no start.
#include <iostream>
#include <talweg/talweg.hpp>

int main() try {
  const talweg::Table data =
      talweg::simulate("5*exp(-1.3*x) + 0.2", {.range = {0, 4}, .noise = 0.02});
  const std::vector<double>& x = data.columns[0].values;
  const std::vector<double>& y = data.columns[1].values;

  auto decay = [](auto x, auto p) { return p[0] * exp(-p[1] * x) + p[2]; };
  const talweg::FitResult first = talweg::fit(decay, x, y, {.start = {1, 2, 0}});
  std::cout << "rate " << first["p1"].value << " +- " << first["p1"].error << "\n\n";

  const talweg::Model model("a*exp(-k*x) + c");
  const talweg::FitResult second = talweg::fit(model, x, y);
  std::cout << talweg::to_text(second);
  return first.converged() && second.converged() ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 2;
}
