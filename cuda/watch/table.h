// Between two calls, the program pushes all of ours out of the cache. A lookup here touches one line, and allocates nothing.
#pragma once

#include <cstdint>
#include <vector>

// A Table maps keys other than zero to small values. Nothing is taken out of it, but it can be filtered.
template <class Value> class Table {
public:
  // The value of a new key is zero.
  Value &operator[](uint64_t key) {
    Cell *cell = &cell_for(key);
    if (cell->key) return cell->value;
    if (2 * ++used_ > cells_.size()) rebuild(2 * cells_.size(), [](Value) { return true; }), used_++, cell = &cell_for(key);
    return cell->key = key, cell->value;
  }

  size_t size() const { return used_; }
  void clear() { *this = {}; }
  template <class Wanted> void keep_only(Wanted wanted) { rebuild(cells_.size(), wanted); }

private:
  struct Cell {
    uint64_t key;
    Value value;
  };

  Cell &cell_for(uint64_t key) {
    for (size_t at = key * 0x9e3779b97f4a7c15 >> 32;; at++)
      if (Cell &cell = cells_[at & (cells_.size() - 1)]; cell.key == key || !cell.key) return cell;
  }

  template <class Wanted> __attribute__((noinline)) void rebuild(size_t capacity, Wanted wanted) {
    std::vector<Cell> old(capacity);
    old.swap(cells_), used_ = 0;
    for (Cell &cell : old)
      if (cell.key && wanted(cell.value)) cell_for(cell.key) = cell, used_++;
  }

  std::vector<Cell> cells_ = std::vector<Cell>(256);
  size_t used_ = 0;
};
