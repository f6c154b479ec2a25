// Running a program: stage by stage, with long passes shared between threads.
#include "eval/evaluator.hpp"

#include <algorithm>
#include <cassert>

#include "core/fail.hpp"
#include "core/threads.hpp"
#include "eval/crossing.hpp"
#include "kernel/triangle.hpp"

namespace talweg {
namespace {

// A chunk is about a tenth of a millisecond of work, which repays handing it to a thread.
std::size_t chunk_count(const Pass& pass, std::size_t rows, std::size_t triangle) {
  constexpr std::size_t chunk_work = 3'000'000;
  constexpr std::size_t most_chunks = 128;
  constexpr std::size_t fewest_rows = 1024;
  const std::size_t row_work = 3 * (pass.instructions.size() + pass.loads.size()) + triangle / 2;
  return std::min(
      {rows * row_work / chunk_work, rows / std::max(fewest_rows, triangle / 16), most_chunks});
}

}  // namespace

Evaluator::Evaluator(const Program& program, std::span<const double* const> columns,
                     std::size_t rows, int threads)
    : program_(program), threads_(threads), machine_(program), kept_(program.kept.size()) {
  bind(columns, rows);
}

void Evaluator::bind(std::span<const double* const> columns, std::size_t rows) {
  if (program_.required_rows != 0 && program_.required_rows != rows)
    fail("the model holds arrays of {} rows, so it cannot run on {}", program_.required_rows, rows);
  columns_ = columns;
  rows_ = rows;
  for (const Place place : program_.row_counts) machine_.set(place, static_cast<double>(rows));
  kept_starts_.clear();
  for (std::size_t k = 0; k < kept_.size(); ++k) {
    kept_[k].resize(length_of(program_.kept[k]));
    kept_starts_.push_back(kept_[k].data());
  }
}

void Evaluator::run(std::span<const double> parameters, const Destinations& to) {
  assert(to.values.size() <= program_.values.size());
  assert(to.folded.size() >= triangle_size(program_.fold_factors.size()));
  for (const auto [place, index] : program_.parameters) machine_.set(place, parameters[index]);
  const Arrays arrays = {columns_, parameters.data(), kept_starts_, to.columns, to.scatter};
  for (const std::size_t column : program_.accumulated) std::ranges::fill(kept_[column], 0);
  for (const Stage& stage : program_.stages) {
    machine_.run(stage, to.zero_wins);
    for (const Pass& pass : stage.passes) run_pass(pass, arrays, to);
    for (const Crossing& crossing : stage.crossings) run_crossing(crossing, arrays);
  }
  for (std::size_t k = 0; k < to.values.size(); ++k)
    to.values[k] = *machine_.at(program_.values[k]);
  apply_fold_factors(to);
}

void Evaluator::run_crossing(const Crossing& crossing, const Arrays& arrays) {
  Call::Operands in;
  for (std::size_t k = 0; k < in.size(); ++k) {
    const auto& [from, extent] = crossing.in[k];
    if (extent != uniform) in[k] = {arrays.source_of(from), length_of(extent)};
  }
  if (crossing.call != nullptr) return crossing.call->run(in, kept_[crossing.out], threads_);
  cross_rows(crossing.op, in[0], in[1], in[2], kept_[crossing.out]);
}

void Evaluator::run_pass(const Pass& pass, const Arrays& arrays, const Destinations& to) {
  const std::size_t rows = length_of(pass.extent);
  const std::size_t chunks = chunk_count(pass, rows, pass.folds ? to.folded.size() : 0);
  if (chunks > 1) return run_in_chunks(pass, arrays, to, chunks);
  run_chunk(machine_, pass, arrays, to, 0, rows, to.folded.data());
}

void Evaluator::run_chunk(const Machine& machine, const Pass& pass, const Arrays& arrays,
                          const Destinations& to, std::size_t first_row, std::size_t end_row,
                          double* triangle) const {
  Folder folder(to.fold, pass.folds ? program_.fold_factors.size() : 0, machine.accumulators());
  machine.sweep(pass, arrays, first_row, end_row, &folder, to.zero_wins);
  if (pass.folds) folder.finish(triangle);
  for (const RowSum& sum : pass.sums) {
    double total = 0;
    reductions().sum_lanes(machine.at(sum.total), 1, &total);
    machine.set(sum.total, total);
  }
}

void Evaluator::run_in_chunks(const Pass& pass, const Arrays& arrays, const Destinations& to,
                              std::size_t chunks) {
  // Its rows can meet in one place, so a pass that scatters takes its chunks in turn.
  const bool scatters = std::ranges::any_of(
      pass.stores, [](const Transfer& store) { return store.array >= Transfer::scatter; });
  const int threads = scatters ? 1 : threads_;
  const std::size_t workers = std::min(worker_count(threads), chunks);
  while (workers_.size() < workers) workers_.emplace_back(program_);
  for (const Machine& worker : workers_) std::copy(machine_.at(0), machine_.slot(0), worker.at(0));

  const std::size_t rows = length_of(pass.extent);
  const std::size_t block_rows = block_vectors * machine_.lanes();
  const auto boundary = [&](std::size_t chunk) {
    return chunk == chunks ? rows : rows * chunk / chunks / block_rows * block_rows;
  };
  const std::size_t sums = pass.sums.size();
  const std::size_t width = sums + (pass.folds ? to.folded.size() : 0);
  partial_results_.resize(chunks * width);
  const auto result_of = [&](std::size_t chunk) {
    return std::span(partial_results_).subspan(chunk * width, width);
  };
  parallel_for(chunks, threads, [&](std::size_t chunk, std::size_t worker) {
    const Machine& machine = workers_[worker];
    run_chunk(machine, pass, arrays, to, boundary(chunk), boundary(chunk + 1),
              result_of(chunk).data() + sums);
    for (std::size_t k = 0; k < sums; ++k) result_of(chunk)[k] = *machine.at(pass.sums[k].total);
  });

  const std::span<double> total = result_of(0);
  for (std::size_t chunk = 1; chunk < chunks; ++chunk) {
    for (std::size_t k = 0; k < sums; ++k) total[k] += result_of(chunk)[k];
    if (pass.folds) {
      merge_folds(to.fold, program_.fold_factors.size(), result_of(chunk).subspan(sums),
                  total.subspan(sums));
    }
  }
  for (std::size_t k = 0; k < sums; ++k) machine_.set(pass.sums[k].total, total[k]);
  std::ranges::copy(total.subspan(sums), to.folded.begin());
}

void Evaluator::apply_fold_factors(const Destinations& to) {
  const std::size_t columns = program_.fold_factors.size();
  double* factors = machine_.accumulators();  // Free, now that the passes are over.
  double* entry = to.folded.data();
  for (std::size_t j = 0; j < columns; ++j) {
    const double factor = factors[j] = *machine_.at(program_.fold_factors[j]);
    if (to.fold != Fold::qr) {
      for (std::size_t i = 0; i <= j; ++i) entry[i] = entry[i] * factor * factors[i];
    } else {
      for (std::size_t i = 0; i <= j; ++i) entry[i] *= factor;
    }
    entry += j + 1;
  }
}

void Evaluator::run_many(std::span<const double> points, std::size_t size,
                         std::span<double> values) {
  const std::size_t count = program_.values.size();
  const std::size_t total = values.size() / count;
  if (program_.stages.size() > 1) {
    for (std::size_t k = 0; k < total; ++k) {
      run(points.subspan(k * size, size), {.values = values.subspan(k * count, count)});
    }
    return;
  }
  for (std::size_t first = 0; first < total; first += machine_.lanes()) {
    const std::size_t lanes = std::min(machine_.lanes(), total - first);
    for (const auto [place, index] : program_.parameters)
      machine_.load(place, &points[first * size + index], static_cast<std::ptrdiff_t>(size), lanes);
    machine_.run(program_.stages[0], false);
    for (std::size_t k = 0; k < count; ++k) {
      const double* found = machine_.at(program_.values[k]);
      for (std::size_t lane = 0; lane < lanes; ++lane)
        values[(first + lane) * count + k] = found[lane];
    }
  }
}

std::vector<double> evaluate_rows(Graph& graph, NodeId root, std::span<const double> parameters,
                                  std::span<const double* const> columns, std::size_t rows) {
  std::vector<double> values(graph[root].extent > 0 ? graph[root].extent : rows);
  double* const start = values.data();
  const Program program = compile(graph, {.columns = {{root}}});
  Evaluator(program, columns, rows).run(parameters, {.columns = {&start, 1}});
  return values;
}

std::vector<double> evaluate_values(Graph& graph, std::span<const NodeId> roots,
                                    std::span<const double> parameters,
                                    std::span<const double* const> columns, std::size_t rows) {
  std::vector<double> values(roots.size());
  const Program program = compile(graph, {.values = {roots.begin(), roots.end()}});
  Evaluator(program, columns, rows).run(parameters, {.values = values});
  return values;
}

}  // namespace talweg
