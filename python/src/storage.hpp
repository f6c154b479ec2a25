// The elements of a traced array, which its views share.
#pragma once

#include <vector>

#include "recording.hpp"

namespace talweg::python {

/// Where one value is: a row of a node, or a uniform node and the row 0.
struct Element {
  NodeId node = Graph::zero;
  std::int32_t row = 0;
};

/// It is one node until a part of it is written. From then on it also lists its elements, so that
/// a write costs no more than the elements that it changes.
class Storage {
 public:
  /// A uniform node fills any size.
  Storage(NodeId node, std::size_t size) : node_(node), size_(size) {}
  explicit Storage(std::vector<Element> elements);
  /// One value: the sum of `terms` neighbouring rows from `first` on, which is taken when it is
  /// first needed. So Python's `sum`, which adds elements one by one, makes one node.
  Storage(const Graph& graph, Element first, std::size_t terms);

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool lists_elements() const { return !elements_.empty(); }
  /// If it does not, this node has a row for each element, or stands for them all.
  [[nodiscard]] NodeId source() const { return node_; }
  /// Null unless it is such a sum of the rows of `source()`.
  [[nodiscard]] std::optional<std::pair<Element, std::size_t>> pending_sum() const;

  [[nodiscard]] Element at(Recording& recording, std::int32_t place);
  /// Zero for `no_row`.
  [[nodiscard]] std::vector<Element> at(Recording& recording, const RowList& places);
  [[nodiscard]] NodeId whole(Recording& recording);
  [[nodiscard]] NodeId read(Recording& recording, RowList places);

  void assign(NodeId node);
  /// There is a value for each place, or one for all.
  void write(Recording& recording, const RowList& places, std::span<const Element> values);

  /// Whether NumPy would surely hold the elements in this order. That decides whether `reshape`
  /// gives a view or a copy.
  bool ordered = false;
  /// Whether it has a view that in NumPy may be a copy.
  bool doubtful = false;
  /// The ndarrays that were made of its values, and would not see a write.
  std::vector<nb::object> lent;

 private:
  NodeId node_ = Graph::zero;
  std::size_t size_;
  std::vector<Element> elements_;
  /// Whether the elements have changed since `node_` was made.
  bool stale_ = false;
  std::int32_t first_ = 0;
  std::size_t terms_ = 0;
};

/// A node that has these elements for its rows.
[[nodiscard]] NodeId assemble(Recording& recording, std::span<const Element> elements);

}  // namespace talweg::python
