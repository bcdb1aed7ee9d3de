#include "kernels/onednn/threads.h"

#include <functional>
#include <new>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "kernels/headroom.h"
#include "kernels/onednn/primitive.h"
#include "kernels/parallel.h"
#include "oneapi/dnnl/dnnl_threadpool.hpp"

namespace octet::internal {
namespace {

// oneDNN does not tell the cost, and keeps small problems on one thread itself.
constexpr double kNanosecondsPerPart = 1e4;

// glibc ends the process if it finds no memory for a thread's first use of oneDNN's variables.
constexpr size_t kBytesForThreadLocals = 1 << 20;

thread_local bool has_used_onednn = false;
thread_local bool in_part = false;

int PartCount() {
  int parts = 1;
  dnnl_threadpool_interop_get_max_concurrency(&parts);
  return parts;
}

class Pool final : public dnnl::threadpool_interop::threadpool_iface {
 public:
  int get_num_threads() const override { return PartCount(); }
  bool get_in_parallel() const override { return in_part; }
  uint64_t get_flags() const override { return 0; }
  void wait() override {}  // parallel_for returns when all is done.

  void parallel_for(int parts, const std::function<void(int, int)>& run_part) override {
    const int threads = PartCount();
    ParallelFor(parts, kNanosecondsPerPart, [&](int64_t begin, int64_t end, int /*thread*/) {
      const OneDnnThreads scope(threads);
      const absl::Cleanup leave = [outer = std::exchange(in_part, true)] { in_part = outer; };
      for (int64_t part = begin; part < end; ++part) run_part(static_cast<int>(part), parts);
    });
  }
};

}  // namespace

OneDnnThreads::OneDnnThreads(int threads) {
  if (!has_used_onednn && !HasHeadroom(kBytesForThreadLocals)) throw std::bad_alloc();
  has_used_onednn = true;
  outer_threads_ = PartCount();
  dnnl_threadpool_interop_set_max_concurrency(threads);
}

OneDnnThreads::~OneDnnThreads() { dnnl_threadpool_interop_set_max_concurrency(outer_threads_); }

dnnl::stream& ThreadStream() {
  static auto* const pool = new Pool;  // Never destroyed, like the engine.
  thread_local dnnl::stream stream = dnnl::threadpool_interop::make_stream(CpuEngine(), pool);
  return stream;
}

}  // namespace octet::internal
