// Comparing two lists of detections, or of other ranked rows, whatever their order.
#ifndef OCTET_QUANT_COMPARISON_ROW_MATCHING_H_
#define OCTET_QUANT_COMPARISON_ROW_MATCHING_H_

#include <span>

#include "quant/comparison/fidelity.h"

namespace octet::internal {

// The columns that one output gives to both lists, such as boxes, scores or classes. All parts of
// a list have equally many rows, and only finite values.
struct ListPart {
  int64_t columns;  // At least 1.
  std::span<const float> reference;
  std::span<const float> actual;
  Fidelity* fidelity;  // Receives the comparison.
};

struct RowCounts {
  int64_t wanted = 0;  // In the reference, without rows that only pad it.
  int64_t found = 0;
};

// Pairs each row with the nearest one of the other list, if that is near. Where a column holds
// scores, a row counts by its score; with `is_cut_at_a_count`, by its lead over the last row. Rows
// without a partner cost so much that replacing a tenth of them gives 15 dB.
RowCounts CompareAsSets(std::span<const ListPart> parts, bool is_cut_at_a_count);

}  // namespace octet::internal

#endif  // OCTET_QUANT_COMPARISON_ROW_MATCHING_H_
