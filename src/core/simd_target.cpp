// Choosing an instruction set at run time.
#include "core/simd_target.hpp"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <string_view>

#include "core/fail.hpp"

namespace talweg {
namespace {

SimdTarget requested_target() {
  const char* variable = std::getenv("TALWEG_SIMD");
  const std::string_view name = variable != nullptr ? variable : "avx512";
  if (name == "portable") return SimdTarget::portable;
  if (name == "avx2") return SimdTarget::avx2;
  if (name == "avx512") return SimdTarget::avx512;
  fail("TALWEG_SIMD is '{}'; it must be portable, avx2 or avx512", name);
}

std::atomic<SimdTarget>& chosen_target() {
  static std::atomic<SimdTarget> target = std::min(requested_target(), best_simd_target());
  return target;
}

}  // namespace

SimdTarget best_simd_target() {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw")) {
    return SimdTarget::avx512;
  }
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
      __builtin_cpu_supports("bmi2")) {
    return SimdTarget::avx2;
  }
#endif
  return SimdTarget::portable;
}

SimdTarget simd_target() { return chosen_target().load(std::memory_order_relaxed); }

void use_simd_target(SimdTarget target) { chosen_target() = std::min(target, best_simd_target()); }

}  // namespace talweg
