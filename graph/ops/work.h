// How much arithmetic an operator does.
#ifndef OCTET_GRAPH_OPS_WORK_H_
#define OCTET_GRAPH_OPS_WORK_H_

#include "graph/ops/definition.h"

namespace octet::internal {

// The multiply-adds of a convolution, matrix product or recurrent layer with these (checked)
// shapes; 0 for other operators.
int64_t CountMultiplyAdds(const Operator& op, Inputs inputs, const Tensor& first_output);

}  // namespace octet::internal

#endif  // OCTET_GRAPH_OPS_WORK_H_
