// A task's program, written out as the `Curve` that cuda/device/fit_kernel.hpp runs. Each place in
// the program's memory becomes a variable, and each instruction a statement.
#include "cuda/source.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <set>

namespace talweg::cuda {
namespace {

#define TALWEG_SOURCE(name, arity, symbol, value, ...) #value,
#define TALWEG_FUSED_SOURCE(name, arity, value) #value,
constexpr std::array opcode_sources = {TALWEG_OPERATIONS(TALWEG_SOURCE)
                                           TALWEG_FUSED_OPERATIONS(TALWEG_FUSED_SOURCE)};
#undef TALWEG_SOURCE
#undef TALWEG_FUSED_SOURCE

// By NumberType.
constexpr std::array stored_types = {"double", "float", "short", "unsigned short", "unsigned char"};

bool has_product(Opcode opcode) {
  return opcode == Opcode::multiply || opcode == Opcode::divide ||
         (opcode >= Opcode::multiply_add && opcode <= Opcode::scaled_difference);
}

std::string literal(double value) {
  if (std::isfinite(value)) return fmt::format("N({:a})", value);
  return fmt::format("N(__longlong_as_double({}LL))", std::bit_cast<long long>(value));
}

// Writes the body of `fold`, or of `predict` if the program stores a column.
class ProgramWriter {
 public:
  explicit ProgramWriter(const Program& program) : program_(program) {}

  std::string write() {
    for (const auto [place, value] : program_.constants) assign(place, literal(value));
    for (const auto [place, slot] : program_.parameters)
      assign(place, fmt::format("slot[{}]", slot));
    for (const Stage& stage : program_.stages) {
      for (const Instruction& instruction : stage.uniform) add(instruction);
      for (const Pass& pass : stage.passes) add(pass);
    }
    std::string head;
    for (const Place place : places_) head += fmt::format("    N v{} = 0;\n", place);
    if (program_.fold_factors.empty()) return head + body_;
    const std::size_t last = triangle_size(program_.fold_factors.size()) - 1;
    return fmt::format(
        "    for (int k = 0; k <= {}; ++k) gram[k] = 0;\n{}{}    const N factors[] = {};\n"
        "    rows.finish_products(factors, gram);\n    return {};\n",
        last, head, body_, list_of(program_.fold_factors),
        program_.values.empty() ? fmt::format("gram[{}]", last)
                                : fmt::format("v{}", program_.values[0]));
  }

 private:
  static std::string list_of(std::span<const Place> places) {
    std::string list = "{";
    for (const Place place : places) list += fmt::format("v{}, ", place);
    return list + "}";
  }

  void assign(Place place, std::string_view value) {
    places_.insert(place);
    body_ += fmt::format("    v{} = {};\n", place, value);
  }

  void add(const Instruction& instruction) {
    places_.insert(instruction.out);
    body_ += has_product(instruction.opcode) ? "    { const Product" : "    { const N";
    for (int k = 0; k < arity_of(instruction.opcode); ++k)
      body_ += fmt::format("{} {}(v{})", k > 0 ? "," : "", "abc"[k], instruction.in[k]);
    body_ += fmt::format("; v{} = N({}); }}\n", instruction.out,
                         opcode_sources[static_cast<std::size_t>(instruction.opcode)]);
  }

  void add(const Pass& pass) {
    if (pass.stores.empty()) body_ += "    rows.for_columns([&](int, const N* column) {\n";
    for (const Transfer& load : pass.loads)
      assign(load.place, fmt::format("column[{}]", load.index));
    for (const Instruction& instruction : pass.instructions) add(instruction);
    if (!pass.stores.empty()) {
      body_ += fmt::format("    return v{};\n", pass.stores[0].place);
      return;
    }
    for (const RowSum& sum : pass.sums)
      assign(sum.total, fmt::format("v{} + v{}", sum.total, sum.term));
    if (pass.folds) {
      std::vector<Place> folded(program_.fold_factors.size());
      for (std::size_t k = 0; k < folded.size(); ++k) folded[k] = program_.slot(k);
      body_ += fmt::format("    const N folded[] = {};\n    rows.add_products(folded, gram);\n",
                           list_of(folded));
    }
    body_ += "    });\n";
    for (const RowSum& sum : pass.sums)
      assign(sum.total, fmt::format("rows.total(v{})", sum.total));
  }

  const Program& program_;
  std::set<Place> places_;
  std::string body_;
};

std::string loads_of(const FitBlock& block) {
  std::string loads;
  for (std::size_t k = 0; k < block.columns.size(); ++k) {
    const Numbers& numbers = block.columns[k].numbers;
    if (numbers.empty()) continue;
    loads +=
        fmt::format("    column[{0}] = rows.template read<{1}>(rows.launch.columns[{0}], row);\n",
                    k, stored_types[static_cast<std::size_t>(numbers.type)]);
  }
  return loads;
}

constexpr std::string_view kernel_form = R"(#include "cuda/device/fit_kernel.hpp"

namespace talweg {{

struct Curve {{
  using N = {number};
  static constexpr int size = {size}, slots = {slots}, scale_slot = {scale_slot}, team = {team};
  static constexpr int columns = {columns}, response = {response}, error_column = {error_column};

  TALWEG_KERNEL static void fix_rules(SmallFitRules& rules) {{
    rules.errors = ErrorColumn({errors});
    rules.loss = Loss({loss});
    rules.tuning = {tuning};
    rules.full_covariance = {full_covariance};
    rules.linear = {linear}ULL;
    rules.heights = {heights}ULL;
    rules.even = {even}ULL;
  }}

  template <class Rows>
  TALWEG_KERNEL static void load(const Rows& rows, int row, N* column) {{
{loads}  }}

  template <class Product>
  TALWEG_KERNEL static N predict(const N* slot, const N* column) {{
{predict}  }}

  template <class Product, class Rows>
  TALWEG_KERNEL static N fold(const N* slot, const Rows& rows, N* gram) {{
{fold}  }}
}};

}}  // namespace talweg

extern "C" __global__ void __launch_bounds__(talweg::Launch::block_threads)
{name}(const talweg::Launch launch) {{
  talweg::run_fit<talweg::Curve>(launch);
}}
)";

}  // namespace

int team_size(std::size_t points) {
  // Each member repeats the step and adds to every sum, which pays only over this many rows.
  constexpr std::size_t rows_for_each = 64;
  constexpr std::size_t warp = 32;
  return static_cast<int>(std::clamp<std::size_t>(std::bit_floor(points / rows_for_each), 1, warp));
}

std::string kernel_source(const BlockTask& task, const FitBlock& block) {
  using fmt::arg;
  const SmallFitRules& rules = task.rules;
  return fmt::format(
      kernel_form, arg("number", block.float32 ? "float" : "double"), arg("size", task.size()),
      arg("slots", block.slots.size()), arg("team", team_size(block.points)),
      arg("columns", block.columns.size()), arg("response", task.response),
      arg("error_column", task.errors), arg("errors", static_cast<int>(rules.errors)),
      arg("loss", static_cast<int>(rules.loss)), arg("tuning", rules.tuning),
      arg("scale_slot", rules.scale_slot), arg("full_covariance", rules.full_covariance),
      arg("linear", rules.linear), arg("heights", rules.heights), arg("even", rules.even),
      arg("loads", loads_of(block)), arg("predict", ProgramWriter(*task.curve).write()),
      arg("fold", ProgramWriter(*task.program).write()), arg("name", kernel_name));
}

std::string keeping_source() {
  return fmt::format(R"(#include "cuda/device/launch.hpp"

extern "C" __global__ void {}(const talweg::Launch launch) {{
  launch.keep(static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x));
}}
)",
                     kernel_name);
}

}  // namespace talweg::cuda
