// How far a model's outputs are from a reference model's. The trials, tuning, evaluation and the
// verdict all judge by it.
#ifndef OCTET_QUANT_COMPARISON_COMPARISON_H_
#define OCTET_QUANT_COMPARISON_COMPARISON_H_

#include <span>
#include <vector>

#include "octet/evaluate.h"
#include "quant/comparison/lineage.h"
#include "quant/comparison/row_matching.h"

namespace octet::internal {

// Below this SQNR, an output is called inaccurate.
inline constexpr double kLeastGoodSqnr = 15;

// Sums over calls. Rows that TopK or non-maximum suppression picked are compared as sets, and all
// else value by value. An output of another length than the reference's counts as lost.
class Comparison {
 public:
  // The part of one output that is compared.
  struct Excerpt {
    int64_t size = 0;  // Of the whole.
    std::vector<float> values;
    Tensor whole;  // Stands for `values` in a reference that keeps all of an output without rows.
    // If the axis is set, `values` is [lists, rows, columns].
    int row_axis = -1;
    int64_t lists = 0;
    int64_t rows = 0;
    int64_t columns = 0;

    std::span<const float> kept() const { return whole.defined() ? whole.values<float>() : values; }
  };
  struct Reference {
    std::vector<Excerpt> outputs;
    int64_t most_values = 0;
  };

  Comparison() = default;
  explicit Comparison(const Graph& reference);

  // Keeps about `most_values` of each output of the reference model, and may share its memory.
  Reference Keep(std::span<const Tensor> outputs, const Batch& call,
                 int64_t most_values = INT32_MAX) const;
  void Add(const Reference& reference, std::span<const Tensor> outputs, const Batch& call);
  void Merge(const Comparison& other);

  // Whether a place in the output means the same in every model, as a class's score does.
  bool HasFixedPlaces(size_t output) const;

  std::vector<OutputError> Errors() const;
  // Noise over signal, averaged over the outputs that decide. It is finite.
  double NoiseRatio() const;
  bool lengths_differ() const;

 private:
  struct Output {
    std::string name;
    bool is_float = false;
    Selection selection;
    bool is_cache = false;

    Fidelity fidelity;
    RowCounts rows;
    bool is_set = false;
    bool has_nan = false;  // Or an infinity, where the reference has a number.
    int64_t resized_calls = 0;
    double most_resizing = 0;
  };

  bool Decides(const Output& output) const;
  void AddValues(const Excerpt& reference, Excerpt actual, Output& output);
  void AddLists(std::span<const size_t> members, std::span<const Excerpt> reference,
                std::span<Excerpt> actual);

  std::vector<Output> outputs_;
  bool lengths_vary_ = false;
  int64_t calls_ = 0;
};

}  // namespace octet::internal

#endif  // OCTET_QUANT_COMPARISON_COMPARISON_H_
