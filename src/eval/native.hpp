// The executor that runs a list of instructions as machine code, with its values in registers. It
// gives the interpreter's bits, so a list is interpreted until that has cost as much as compiling
// it would, and for good where no code can be made. eval/native/ implements it.
#pragma once

#include <cstddef>
#include <memory>

namespace talweg {

struct Pass;
struct Program;
struct Stage;

/// The rows that one call works on.
struct Block {
  /// A Machine's.
  double* memory = nullptr;
  std::size_t vectors = 1;
  /// Where the rows of each of the pass's loads lie, in whole vectors with no alignment. That may
  /// be the load's own slot.
  const double* const* sources = nullptr;
  /// For code that is `masked`: negative for each row that sums and folds are to leave out.
  const double* presence = nullptr;
};

/// Which products of the folded columns the code adds to the accumulators, as `Reductions` would.
/// With `none`, it leaves the columns in their slots. The last one is left there in any case.
enum class Products : char { none, edges, all };

/// The forms in which a pass is compiled. Each loads, runs the instructions and adds up the sums.
struct NativeForm {
  Products products = Products::none;
  bool masked = false;
};

using NativeCode = void (*)(const Block*);

/// The code that was made from one list, and the work done without it. Threads share it.
struct NativeCache;
[[nodiscard]] std::shared_ptr<NativeCache> make_native_cache();

/// Null if the interpreter is to run the next `vectors` of the pass. The code lasts as long as the
/// pass.
[[nodiscard]] NativeCode native_code(const Program& program, const Pass& pass, NativeForm form,
                                     std::size_t lanes, std::size_t vectors);
/// The same for one run of a stage's uniform instructions.
[[nodiscard]] NativeCode native_code(const Program& program, const Stage& stage, std::size_t lanes);

enum class NativePolicy { never, when_repaid, always };

/// The variable TALWEG_NATIVE, if it is `never` or `always`, sets the first policy.
void use_native_policy(NativePolicy policy);

}  // namespace talweg
