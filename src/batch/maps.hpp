// Filling in a batch's result. Threads may store different fits at once.
#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <span>
#include <string>

#include "batch/fitter.hpp"
#include "batch/plan.hpp"
#include "cuda/card_maps.hpp"

namespace talweg::batch {

/// Writes the slots at which a fit of a block ended.
void read_slots(const BlockTask& task, const FitMaps& found, std::size_t entry,
                const FitBlock& block, std::size_t place, std::span<double> slots);

class Maps {
 public:
  /// Until it is stored, a fit is `interrupted` and has no values. If `kept` is given and the plan
  /// allows, it receives the free parameters' maps, and those of the result are empty.
  Maps(const Plan& plan, std::size_t fits, int threads, MapsOnCard* kept);

  /// Null unless maps are kept there.
  [[nodiscard]] const cuda::CardMaps* on_card() const { return on_card_.get(); }

  /// Stores `count` consecutive fits from `fit` on. They begin at `entry` of what was `found`, and
  /// at `place` in the block. A fit may be stored again.
  void store(std::size_t fit, std::size_t count, const FitMaps& found, std::size_t entry,
             const FitBlock& block, std::size_t place);
  void store(std::size_t fit, const FitResult& single, bool lacks_rows);
  void add_notes(std::size_t fit, std::uint8_t notes) { result_.notes[fit] |= notes; }
  void store_masked(std::size_t fit);
  void store_refusal(std::size_t fit, std::string_view reason);

  [[nodiscard]] double objective(std::size_t fit) const { return result_.objective[fit]; }
  [[nodiscard]] std::uint8_t notes(std::size_t fit) const { return result_.notes[fit]; }
  /// Whether it converged, with every parameter determined.
  [[nodiscard]] bool is_sound(std::size_t fit) const {
    return result_.status[fit] == Status::converged && (notes(fit) & FitNote::undetermined) == 0;
  }
  /// Writes the values of the free parameters into their slots.
  void read_free(std::size_t fit, std::span<double> slots) const;
  /// Negative for a fit that was not made.
  [[nodiscard]] double freedom(std::size_t fit) const {
    return result_.points[fit] - static_cast<double>(plan_.task.size());
  }

  /// Adds the warnings, and gives the result away.
  [[nodiscard]] BatchResult finish();

 private:
  [[nodiscard]] bool is_on_card(const ParameterMap& map) const {
    return on_card_ && map.role == Role::free;
  }

  const Plan& plan_;
  BatchResult result_;
  std::shared_ptr<cuda::CardMaps> on_card_;
  std::mutex refusal_mutex_;
  std::size_t first_refused_ = -1;
  std::string refusal_;
};

}  // namespace talweg::batch
