// Lets a host compiler build a generated kernel. The threads of a warp run as coroutines, which
// give way to each other at every shuffle.
#pragma once

#include <ucontext.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "cuda/device/launch.hpp"

#define __global__
#define __launch_bounds__(threads)

struct Index {
  unsigned x;
};
static thread_local Index threadIdx, blockIdx, blockDim;

struct HostThread {
  ucontext_t context;
  std::vector<char> stack = std::vector<char>(1 << 18);
  std::vector<double> offered;
  bool ended = false;
};
static thread_local std::array<HostThread, 32> warp;
static thread_local ucontext_t scheduler;
static thread_local const talweg::Launch* argument;

template <class Number>
static Number __shfl_xor_sync(unsigned members, Number value, int distance) {
  const unsigned lane = threadIdx.x % 32;
  HostThread& own = warp[lane];
  const HostThread& other = warp[lane ^ distance];
  if ((members >> lane & members >> (lane ^ distance) & 1) == 0) std::abort();
  own.offered.push_back(value);
  while (other.offered.size() < own.offered.size()) {
    if (other.ended) std::abort();
    swapcontext(&own.context, &scheduler);
  }
  return static_cast<Number>(other.offered[own.offered.size() - 1]);
}

static double __longlong_as_double(long long bits) {
  double value = 0;
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

extern "C" void talweg_run(talweg::Launch launch);

static void run_thread() {
  talweg_run(*argument);
  warp[threadIdx.x % 32].ended = true;
}

extern "C" void run_warp(unsigned block, unsigned first, unsigned block_size,
                         const talweg::Launch* launch) {
  blockIdx = {block};
  blockDim = {block_size};
  argument = launch;
  for (HostThread& thread : warp) {
    getcontext(&thread.context);
    thread.context.uc_stack = {thread.stack.data(), 0, thread.stack.size()};
    thread.context.uc_link = &scheduler;
    thread.offered.clear();
    thread.ended = false;
    makecontext(&thread.context, run_thread, 0);
  }
  for (bool busy = true; busy;) {
    busy = false;
    for (unsigned lane = 0; lane < warp.size(); ++lane) {
      if (warp[lane].ended) continue;
      threadIdx = {first + lane};
      swapcontext(&scheduler, &warp[lane].context);
      busy = true;
    }
  }
}
