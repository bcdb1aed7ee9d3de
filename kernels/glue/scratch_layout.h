// Divides a kernel's scratch memory into buffers, each thread with a set of its own.
#ifndef OCTET_KERNELS_GLUE_SCRATCH_LAYOUT_H_
#define OCTET_KERNELS_GLUE_SCRATCH_LAYOUT_H_

#include <cstddef>
#include <cstdint>

#include "graph/base/shape.h"
#include "kernels/kernel.h"

namespace octet::internal {

class ScratchLayout {
 public:
  struct Buffer {
    int64_t offset = 0;
  };

  explicit ScratchLayout(int threads) : threads_(threads) {}

  template <typename T>
  Buffer Add(int64_t count) {
    const Buffer buffer{bytes_per_thread_};
    bytes_per_thread_ += RoundUp(count * static_cast<int64_t>(sizeof(T)), kAlignment);
    return buffer;
  }

  template <typename T>
  T* Get(const KernelArgs& args, int thread, Buffer buffer) const {
    return reinterpret_cast<T*>(args.scratch + thread * bytes_per_thread_ + buffer.offset);
  }

  size_t bytes() const { return threads_ * bytes_per_thread_; }

 private:
  static constexpr int64_t kAlignment = 64;

  int threads_;
  int64_t bytes_per_thread_ = 0;
};

}  // namespace octet::internal

#endif  // OCTET_KERNELS_GLUE_SCRATCH_LAYOUT_H_
