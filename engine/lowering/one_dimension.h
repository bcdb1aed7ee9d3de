// Kernels take 1-D signals as images of height 1. Higher ranks pass unchanged.
#ifndef OCTET_ENGINE_LOWERING_ONE_DIMENSION_H_
#define OCTET_ENGINE_LOWERING_ONE_DIMENSION_H_

#include "engine/plan/view.h"
#include "graph/ops/window.h"

namespace octet::internal {

inline View WithHeight(View view) {
  const Shape& shape = view.shape();
  if (shape.size() != 3) return view;
  return *view.Reshaped({shape[0], shape[1], 1, shape[2]});
}

inline Window WithHeight(Window window) {
  if (window.rank() > 1) return window;
  for (Shape* ones :
       {&window.kernel, &window.strides, &window.dilations, &window.input, &window.output})
    ones->insert(ones->begin(), 1);
  for (Shape* zeros : {&window.pads_begin, &window.pads_end}) zeros->insert(zeros->begin(), 0);
  return window;
}

}  // namespace octet::internal

#endif  // OCTET_ENGINE_LOWERING_ONE_DIMENSION_H_
