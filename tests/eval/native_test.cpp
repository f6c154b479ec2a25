// Native code against the interpreter, which it must match to the bit.
#include "eval/native.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <fstream>
#include <string>

#include "core/random.hpp"
#include "eval/evaluator.hpp"
#include "expr/operations.hpp"
#include "kernel/triangle.hpp"

namespace talweg {
namespace {

constexpr std::size_t column_count = 3;
constexpr std::size_t longest = 300;

class NativeCodeTest : public ::testing::TestWithParam<SimdTarget> {
  void SetUp() override {
    if (GetParam() > best_simd_target()) GTEST_SKIP() << "the processor lacks these instructions";
    use_simd_target(GetParam());
  }
  void TearDown() override {
    use_simd_target(target_);
    use_native_policy(NativePolicy::when_repaid);
  }

  SimdTarget target_ = simd_target();
};

double random_number(Random& random, bool special) {
  constexpr double specials[] = {0,      -0.0,   1,     -1,     NAN, HUGE_VAL, -HUGE_VAL,
                                 5e-324, 1e-310, 1e308, -1e308, 709, 710,      -745};
  return special && random.below(4) == 0 ? specials[random.below(std::size(specials))]
                                         : random.uniform(-2, 2);
}

// Operands are drawn from all earlier nodes, so that more values are live than there are registers.
// Only a `wild` program has operations that make NaN or overflow, which would hide its sums.
std::vector<NodeId> random_nodes(Random& random, Graph& graph, std::size_t count, bool wild) {
  constexpr Op tame[] = {Op::add,  Op::subtract, Op::multiply, Op::multiply, Op::negate, Op::square,
                         Op::less, Op::where,    Op::min,      Op::max,      Op::abs,    Op::exp};
  std::vector<NodeId> nodes = {graph.constant(0.5), graph.parameter(0), graph.parameter(1)};
  for (std::size_t k = 0; k < column_count; ++k) nodes.push_back(graph.column(k));
  const auto any = [&] { return nodes[random.below(nodes.size())]; };
  while (count-- > 0) {
    const Op op = wild && random.below(3) == 0 ? static_cast<Op>(random.below(elementwise_count))
                                               : tame[random.below(std::size(tame))];
    std::array<NodeId, 3> in = {};
    for (int k = 0; k < describe(op).arity; ++k) in[k] = any();
    // A private product or difference gives the fused instructions.
    if (random.below(2) == 0)
      in[0] = graph.make(random.below(2) == 0 ? Op::multiply : Op::subtract, any(), any());
    const Expr node(graph, graph.make(op, in[0], in[1], in[2]));
    const bool is_bounded = !wild && (op == Op::exp || op == Op::square || op == Op::multiply);
    const Expr bounded = random.below(8) == 0 ? tanh(node) : node / (1 + abs(node));
    nodes.push_back((is_bounded ? bounded : node).node_in(graph));
  }
  return nodes;
}

struct RandomProgram {
  explicit RandomProgram(int seed) {
    Random random(seed);
    const bool wild = seed % 2 == 0;
    const std::size_t size = 1 + random.below(seed % 8 < 2 ? 400 : 40);
    const std::vector<NodeId> nodes = random_nodes(random, graph, size, wild);
    const auto any = [&] { return nodes[nodes.size() - 1 - random.below(size + column_count)]; };
    for (std::size_t k = random.below(seed % 5 == 0 ? 30 : 3); k > 0; --k)
      outputs.values.push_back(graph.sum(any(), data_rows));
    for (std::size_t k = random.below(wild ? 12 : 3); k > 0; --k)
      outputs.columns.push_back({any()});
    for (std::size_t k = random.below(seed % 3 == 0 ? 24 : 8); k > 0; --k)
      outputs.folded.push_back(any());
    program = compile(graph, outputs);
    point = {random_number(random, false), random_number(random, wild)};
    for (double& entry : data) entry = random_number(random, wild);
  }

  // All that it computes, as bits. The sign and the payload of NaN mean nothing.
  [[nodiscard]] std::vector<std::uint64_t> run(NativePolicy policy, std::size_t rows,
                                               Fold fold) const {
    use_native_policy(policy);
    const std::size_t values = outputs.values.size();
    const std::size_t entries = triangle_size(outputs.folded.size());
    std::vector<double> found(values + entries + outputs.columns.size() * rows);
    std::vector<double*> written;
    for (std::size_t at = values + entries; at < found.size(); at += rows)
      written.push_back(&found[at]);
    const double* const columns[] = {data.data(), &data[longest + 1], &data[data.size() - rows]};
    Evaluator(program, columns, rows)
        .run(point, {.values = std::span(found).first(values),
                     .columns = written,
                     .folded = std::span(found).subspan(values, entries),
                     .fold = fold});
    std::vector<std::uint64_t> bits(found.size());
    std::ranges::transform(found, bits.begin(), [](double number) {
      return std::isnan(number) ? 1 : std::bit_cast<std::uint64_t>(number);
    });
    return bits;
  }

  Graph graph;
  Outputs outputs;
  Program program;
  std::vector<double> point;
  std::vector<double> data = std::vector<double>(column_count * longest);
};

TEST_P(NativeCodeTest, GivesTheInterpretersBitsOnRandomPrograms) {
  for (int seed = 0; seed < 200; ++seed) {
    const RandomProgram random(seed);
    const std::size_t rows = 1 + seed * 37 % longest;
    for (const Fold fold : {Fold::gram, Fold::edges, Fold::qr}) {
      ASSERT_EQ(random.run(NativePolicy::always, rows, fold),
                random.run(NativePolicy::never, rows, fold))
          << "seed " << seed << ", fold " << static_cast<int>(fold);
    }
  }
}

TEST_P(NativeCodeTest, IsMadeOnlyOnceTheWorkRepaysItAndIsNeverWritable) {
  Graph graph;
  const Expr x(graph, graph.column(0));
  const Program program = compile(graph, {.values = {sum(exp(x) * x).node_in(graph)}});
  const Pass& pass = program.stages[0].passes[0];
  const std::size_t lanes = interpreter().lanes;
  use_native_policy(NativePolicy::when_repaid);
  EXPECT_EQ(native_code(program, pass, {}, lanes, 100), nullptr);
  EXPECT_NE(native_code(program, pass, {}, lanes, 1'000'000), nullptr);
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) EXPECT_EQ(line.find(" rwx"), line.npos) << line;
}

INSTANTIATE_TEST_SUITE_P(InstructionSets, NativeCodeTest,
                         ::testing::Values(SimdTarget::avx2, SimdTarget::avx512));

}  // namespace
}  // namespace talweg
