// Complex formulas, against std::complex.
#include <gtest/gtest.h>

#include <complex>
#include <functional>

#include "core/random.hpp"
#include "expr/parser.hpp"
#include "talweg/error.hpp"

namespace talweg {
namespace {

using Z = std::complex<double>;

// With constant operands, the graph folds a formula to its value.
Z folded(const char* formula, Z z, Z w) {
  Graph graph;
  const auto node = [&](Z value) {
    return ComplexNode{graph.constant(value.real()), graph.constant(value.imag())};
  };
  const ComplexNode value = parse_complex(graph, formula, std::array<std::string, 2>{"z", "w"},
                                          std::array{node(z), node(w)});
  return {graph[value.real].value, graph[value.imag_or_zero()].value};
}

TEST(Complex, EachRuleAgreesWithTheStandardLibrary) {
  using namespace std::complex_literals;
  Random random(1);
  for (int trial = 0; trial < 50; ++trial) {
    const Z z(2 * random.normal(), 2 * random.normal());
    const Z w(trial % 5 == 0 ? 0 : random.normal(), trial % 5 == 1 ? 0 : random.normal());
    const std::vector<std::pair<const char*, Z>> cases = {
        {"z + w - 2j*z", z + w - 2i * z},
        {"-z*w/(w + z)", -z * w / (w + z)},
        {"z/w", z / w},
        {"z^w", std::pow(z, w)},
        {"z^3 + z^-2 + z^0.7 + z²", z * z * z + 1. / (z * z) + std::pow(z, 0.7) + z * z},
        {"sqrt(z)", std::sqrt(z)},
        {"exp(z) + log(z) + log10(z)", std::exp(z) + std::log(z) + std::log10(z)},
        {"sin(z) + 2*cos(z) + 3*tan(z)", std::sin(z) + 2. * std::cos(z) + 3. * std::tan(z)},
        {"sinh(z) + 2*cosh(z) + coth(z)", std::sinh(z) + 2. * std::cosh(z) + 1. / std::tanh(z)},
        {"tanh(1000*z)", std::tanh(1000. * z)},
        {"abs(z) + 1j*arg(z) + conj(w)", Z(std::abs(z), std::arg(z)) + std::conj(w)},
        {"where(real(z) < imag(z), z, w)", z.real() < z.imag() ? z : w}};
    for (const auto& [formula, wanted] : cases)
      EXPECT_LT(std::abs(folded(formula, z, w) - wanted), 1e-12 * std::abs(wanted)) << formula;
  }
}

TEST(Complex, OnlyAComplexValueHasAnImaginaryRoot) {
  EXPECT_NEAR(folded("sqrt(-4 + 0j)", 0, 0).imag(), 2, 1e-15);
  EXPECT_TRUE(std::isnan(folded("sqrt(-4)", 0, 0).real()));
  EXPECT_EQ(folded("z^w + sqrt(z)", 0, {1, 1}), Z(0));
}

TEST(Complex, IsRefusedWhereARealValueIsNeeded) {
  for (const char* formula : {"a + 1j", "real(erf(1j*a))", "1j*a < 2", "max(1j*a, 1)", "2jx"}) {
    Graph graph;
    EXPECT_THROW((void)parse_expression(graph, formula), InputError) << formula;
  }
}

}  // namespace
}  // namespace talweg
