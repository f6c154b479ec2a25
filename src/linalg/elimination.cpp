// Planning a sparse factorization: Eigen's approximate minimum degree order, the elimination tree
// (Liu, 1990), and supernodes that take in some zeros for the sake of longer loops.
#include "linalg/elimination.hpp"

#include <Eigen/OrderingMethods>
#include <Eigen/SparseCore>

#include "linalg/buckets.hpp"

namespace talweg::linalg {
namespace {

using Numbers = std::vector<std::int32_t>;

// Up to this many pivots share a front whatever zeros that takes in; beyond, only this share.
constexpr std::int32_t few_pivots = 6;
constexpr double most_zeros = 0.15;
// Children's complements are summed as they come if they would fill their parent so many times.
constexpr std::size_t least_summed = 3;

Numbers inverse_order(const Numbers& order) {
  Numbers rank(order.size());
  for (std::size_t k = 0; k < order.size(); ++k) rank[order[k]] = static_cast<std::int32_t>(k);
  return rank;
}

// Entry k of the matrix has the ends 2k and 2k + 1.
std::int32_t end_of(const Jacobian& matrix, std::size_t k) {
  return (k % 2 == 0 ? matrix.row : matrix.column)[k / 2];
}

Numbers minimum_degree_order(const Jacobian& matrix, const Buckets& ends) {
  const auto size = static_cast<std::int32_t>(matrix.rows);
  // Each variable's neighbours and itself, once each. The ordering needs a fifth more room.
  Eigen::SparseMatrix<char> graph(size, size);
  graph.resizeNonZeros(std::ssize(ends.all()) * 6 / 5 + 4 * Eigen::Index{size});
  Numbers seen_by(size, -1);
  std::int32_t count = 0;
  for (std::int32_t j = 0; j < size; ++j) {
    graph.innerIndexPtr()[count++] = seen_by[j] = j;
    for (const std::int32_t k : ends[j]) {
      const std::int32_t i = end_of(matrix, k ^ 1);
      if (std::exchange(seen_by[i], j) != j) graph.innerIndexPtr()[count++] = i;
    }
    graph.outerIndexPtr()[j + 1] = count;
  }
  graph.resizeNonZeros(count);
  Eigen::PermutationMatrix<Eigen::Dynamic> permutation;
  Eigen::internal::minimum_degree_ordering(graph, permutation);
  return {permutation.indices().begin(), permutation.indices().end()};
}

// The variables in order of elimination, each subtree together. A root's parent is the size.
struct Tree {
  Numbers order;
  Numbers parent;
  Numbers subtree_size;
};

Tree elimination_tree(const Jacobian& matrix) {
  const auto size = static_cast<std::int32_t>(matrix.rows);
  const Buckets ends(size, 2 * matrix.row.size(), [&](std::size_t k) { return end_of(matrix, k); });
  const Numbers order = minimum_degree_order(matrix, ends);
  const Numbers rank = inverse_order(order);

  Numbers parent(size, size);
  Numbers ancestor(size, size);
  for (std::int32_t j = 0; j < size; ++j) {
    for (const std::int32_t k : ends[order[j]]) {
      for (std::int32_t i = rank[end_of(matrix, k ^ 1)]; i < j; i = std::exchange(ancestor[i], j)) {
        if (ancestor[i] == size) parent[i] = j;
      }
    }
  }
  Numbers counts(size + 1, 1);
  for (std::int32_t j = 0; j < size; ++j) counts[parent[j]] += counts[j];
  Tree tree{Numbers(size), Numbers(size), Numbers(size + 1, size + few_pivots)};
  Numbers place(size + 1, size);
  Numbers free_end(size + 1, size);  // Of the places that are left for each one's descendants.
  for (std::int32_t j = size; j-- > 0;) {
    free_end[j] = place[j] = free_end[parent[j]] - 1;
    free_end[parent[j]] -= counts[j];
    tree.order[place[j]] = order[j];
    tree.parent[place[j]] = place[parent[j]];
    tree.subtree_size[place[j]] = counts[j];
  }
  return tree;
}

// Goes through the columns, and adds each to the open supernode or begins another. Variables are
// numbered by their rank.
class Planner {
 public:
  explicit Planner(const Jacobian& matrix)
      : matrix_(matrix),
        tree_(elimination_tree(matrix)),
        rank_(inverse_order(tree_.order)),
        columns_(matrix.rows, matrix.row.size(), [this](auto k) { return place_of(k).first; }),
        held_by_(matrix.rows, -1),
        position_(matrix.rows) {
    plan_.entries.reserve(matrix.row.size());
  }

  std::optional<Elimination> run(double most_operations) {
    const auto size = static_cast<std::int32_t>(matrix_.rows);
    for (std::int32_t j = 0; j <= size; ++j) {
      const bool follows = j > 0 && j < size && tree_.parent[j - 1] == j;
      const bool in_small_subtree = j > 0 && tree_.subtree_size[tree_.parent[j - 1]] <= few_pivots;
      if (follows || in_small_subtree) {
        const std::size_t before = rows_.size();
        const std::int32_t children = take_rows(j);
        const double pivots = j - first_;
        zeros_ += pivots * static_cast<double>(rows_.size() - before);
        if (in_small_subtree || pivots < few_pivots || rows_.size() == before ||
            zeros_ <= most_zeros * pivots * (static_cast<double>(rows_.size()) - pivots / 2)) {
          adopt(children);
          continue;
        }
        rows_.resize(before);
      }
      if (j > 0) close(j);
      if (plan_.factor_entries > most_factor_entries || plan_.operations > most_operations)
        return std::nullopt;
      first_ = j;
      if (j < size) adopt(take_rows(j));
    }
    for (std::int32_t& variable : plan_.variables) variable = tree_.order[variable];
    return std::move(plan_);
  }

 private:
  // The rows below the pivots of a supernode, as a range of `variables`.
  struct Rest {
    std::int32_t supernode;
    std::size_t first;
    std::size_t end;
  };

  // The column, and the row at or below it.
  [[nodiscard]] std::pair<std::int32_t, std::int32_t> place_of(std::size_t entry) const {
    return std::minmax(rank_[matrix_.row[entry]], rank_[matrix_.column[entry]]);
  }

  // Adds the rows of column j, and of the closed supernodes that are its children. Returns how
  // many of those there are.
  std::int32_t take_rows(std::int32_t j) {
    const auto take = [&](std::int32_t i) {
      if (std::exchange(held_by_[i], first_) != first_) rows_.push_back(i);
    };
    take(j);
    for (const std::int32_t entry : columns_[j]) take(place_of(entry).second);
    std::int32_t children = 0;
    for (auto child = waiting_.rbegin();
         child != waiting_.rend() && plan_.variables[child->first] == j; ++child, ++children) {
      for (std::size_t k = child->first; k < child->end; ++k) take(plan_.variables[k]);
    }
    return children;
  }

  void adopt(std::int32_t children) {
    children_.insert(children_.end(), waiting_.end() - children, waiting_.end());
    waiting_.resize(waiting_.size() - children);
  }

  void close(std::int32_t end) {
    std::ranges::sort(rows_);
    for (std::size_t k = 0; k < rows_.size(); ++k)
      position_[rows_[k]] = static_cast<std::int32_t>(k);
    for (std::int32_t j = first_; j < end; ++j) {
      for (const std::int32_t entry : columns_[j])
        plan_.entries.push_back({entry, position_[place_of(entry).second], j - first_});
      const std::size_t height = rows_.size() - (j - first_);
      plan_.operations += static_cast<double>(height * height);
    }
    const auto number = static_cast<std::int32_t>(plan_.supernodes.size());
    std::size_t handed = 0;
    for (const Rest& child : children_) {
      plan_.supernodes[child.supernode].parent = number;
      handed += (child.end - child.first) * (child.end - child.first);
      for (std::size_t k = child.first; k < child.end; ++k)
        plan_.targets[k] = position_[plan_.variables[k]];
    }
    const std::size_t pivots = end - first_;
    const std::size_t rest = plan_.variables.size() + pivots;
    plan_.factor_entries += pivots * rows_.size();
    plan_.variables.insert(plan_.variables.end(), rows_.begin(), rows_.end());
    plan_.targets.resize(plan_.variables.size());
    if (rest < plan_.variables.size()) waiting_.push_back({number, rest, plan_.variables.size()});
    plan_.supernodes.push_back({end - first_, -1,
                                handed > least_summed * rows_.size() * rows_.size(),
                                plan_.variables.size(), plan_.entries.size()});
    rows_.clear();
    children_.clear();
    zeros_ = 0;
  }

  const Jacobian& matrix_;
  Tree tree_;
  Numbers rank_;
  Buckets columns_;
  Numbers held_by_;  // For each row, the first pivot of the last supernode that took it.
  Numbers position_;
  std::vector<Rest> waiting_;  // Of those that have no parent yet.
  Elimination plan_;

  // The open supernode.
  std::int32_t first_ = 0;
  std::vector<Rest> children_;
  Numbers rows_;
  double zeros_ = 0;
};

}  // namespace

std::optional<Elimination> plan_elimination(const Jacobian& symmetric, double most_operations) {
  return Planner(symmetric).run(most_operations);
}

}  // namespace talweg::linalg
