// What all parts of one loaded model share.
#ifndef OCTET_ENGINE_ENVIRONMENT_H_
#define OCTET_ENGINE_ENVIRONMENT_H_

#include "engine/plan/arena.h"
#include "engine/session.h"
#include "kernels/kernel.h"

namespace octet::internal {

struct Environment {
  SessionOptions options;  // With the thread count resolved.
  WeightCache weights;
  ArenaPool arenas;

  KernelContext kernel_context() {
    return {options.threads, options.isa, options.prefer_onednn, options.winograd, &weights};
  }
};

}  // namespace octet::internal

#endif  // OCTET_ENGINE_ENVIRONMENT_H_
