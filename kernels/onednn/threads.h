// Runs oneDNN on the process's pool. Only this package includes it.
#ifndef OCTET_KERNELS_ONEDNN_THREADS_H_
#define OCTET_KERNELS_ONEDNN_THREADS_H_

#include "oneapi/dnnl/dnnl.hpp"

namespace octet::internal {

// While it lives, oneDNN cuts this thread's primitives into `threads` parts. A primitive must run
// with the count that it was made with.
class OneDnnThreads {
 public:
  explicit OneDnnThreads(int threads);
  OneDnnThreads(const OneDnnThreads&) = delete;
  OneDnnThreads& operator=(const OneDnnThreads&) = delete;
  ~OneDnnThreads();

 private:
  int outer_threads_ = 1;
};

// The calling thread's stream, for use under a OneDnnThreads.
dnnl::stream& ThreadStream();

}  // namespace octet::internal

#endif  // OCTET_KERNELS_ONEDNN_THREADS_H_
