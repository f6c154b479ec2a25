// The values and errors of a batch whose curves lie on a card, kept in that card's memory.
#pragma once

#include <cstddef>
#include <mutex>
#include <span>
#include <vector>

#include "cuda/driver.hpp"
#include "eval/block_solver.hpp"

namespace talweg::cuda {

/// A map of each free parameter's values, and then one of each one's errors. They are NaN until
/// they are written. Threads may write different fits at once.
class CardMaps {
 public:
  CardMaps(int card, std::size_t parameters, std::size_t fits);
  CardMaps(const CardMaps&) = delete;
  CardMaps& operator=(const CardMaps&) = delete;
  ~CardMaps();

  /// If not, the card was too full, and nothing else may be asked.
  [[nodiscard]] bool has_room() const { return address_ != 0; }
  [[nodiscard]] std::span<const double> map(std::size_t index) const;

  /// Queues a copy of the launch's fits, but for those in doubt.
  void take(Launch launch, Handle stream) const;
  /// Notes a fit that the host has made, with a number for each map. The last word on a fit holds.
  void amend(std::size_t fit, std::span<const double> numbers);
  /// Writes what was noted, and waits for it.
  void finish(const BlockTask& task);

 private:
  Gpu& gpu_;
  std::size_t maps_;
  std::size_t fits_;
  std::size_t stride_;
  Handle kernel_ = nullptr;
  DeviceAddress address_ = 0;

  std::mutex mutex_;
  std::vector<std::size_t> amended_;
  std::vector<double> amendments_;
};

}  // namespace talweg::cuda
