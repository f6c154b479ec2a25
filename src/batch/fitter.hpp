// Running a batch, whose curves may arrive a part at a time.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "batch/examples.hpp"
#include "batch/gather.hpp"
#include "batch/maps.hpp"

namespace talweg::batch {

class Fitter {
 public:
  /// `first` is the first part, from which the layout of all is taken, and `fits` their total.
  Fitter(const Model& model, const BatchData& first, std::size_t fits, const FitOptions& options,
         BatchOptions batch);

  /// Fits the next part. After an interruption it does nothing.
  void fit(const BatchData& part);
  [[nodiscard]] BatchResult finish();

 private:
  /// Fits, by their number in the present part, in rising order.
  using Fits = std::vector<std::size_t>;

  struct Worker {
    Gatherer gatherer;
    std::unique_ptr<BlockSolver> solver;
    std::optional<Inspector> inspector;
    std::vector<std::vector<double>> starts;
  };

  void fit_wave(Fits fits);
  /// Each of these returns the fits that are still to be made.
  Fits fit_by_examples(Fits fits);
  Fits attempt(const Fits& fits, const Examples* examples);
  void attempt_block(std::span<std::size_t> fits, const Examples* examples, Worker& worker);
  [[nodiscard]] double variance_of(std::size_t fit, const double* record) const;
  bool attempt_singly(std::size_t fit, const Examples& examples, Worker& worker);
  std::vector<const Examples::Example*> start_from(const Examples& examples, FitBlock& block,
                                                   Worker& worker) const;

  /// Adds the best of the fits to `examples`, if that is given.
  void fit_singly(const Fits& fits, Examples* examples);
  std::optional<FitResult> try_fit(std::size_t fit, std::span<const double> start);
  void store(std::size_t fit, const FitResult& single, Worker& worker);
  [[nodiscard]] std::vector<double> free_values(const FitResult& single) const;
  [[nodiscard]] bool is_shared_slot(std::size_t slot) const;
  [[nodiscard]] bool follows_examples() const;
  void report(std::size_t newly_done);

  BatchOptions batch_;
  Plan plan_;
  int threads_;
  std::size_t total_;
  Maps maps_;
  std::optional<Program> inspection_;
  std::vector<Worker> workers_;
  std::vector<Examples> examples_;

  const BatchData* part_ = nullptr;
  /// The number of the part's first fit in the whole.
  std::size_t offset_ = 0;
  std::size_t done_ = 0;
  std::atomic<std::size_t> fitted_singly_ = 0;
};

}  // namespace talweg::batch
