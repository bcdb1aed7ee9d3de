// What a run allocates, and what happens when that fails. The linker sends Octet's requests here.
#include <sys/mman.h>

#include <atomic>
#include <cerrno>
#include <new>
#include <vector>

#include "tests/engine/api/network.h"
#include "tests/support/tensors.h"

namespace octet::internal {
namespace {

constexpr size_t kLargeBytes = 1024;  // Shapes, names and messages take less.

std::atomic<int64_t> large_requests = 0;
std::atomic<int64_t> request_to_refuse = -1;

bool Grant(size_t bytes) { return bytes < kLargeBytes || large_requests++ != request_to_refuse; }

}  // namespace

extern "C" {

void* __real__Znwm(size_t bytes);
void* __real__ZnwmSt11align_val_t(size_t bytes, std::align_val_t alignment);
void* __real_mmap(void* address, size_t bytes, int protection, int flags, int file, off_t offset);

void* __wrap__Znwm(size_t bytes) {
  if (!Grant(bytes)) throw std::bad_alloc();
  return __real__Znwm(bytes);
}

void* __wrap__ZnwmSt11align_val_t(size_t bytes, std::align_val_t alignment) {
  if (!Grant(bytes)) throw std::bad_alloc();
  return __real__ZnwmSt11align_val_t(bytes, alignment);
}

void* __wrap_mmap(void* address, size_t bytes, int protection, int flags, int file, off_t offset) {
  if (Grant(bytes)) return __real_mmap(address, bytes, protection, flags, file, offset);
  errno = ENOMEM;
  return MAP_FAILED;
}

}  // extern "C"

namespace {

class Allocation : public testing::TestWithParam<int> {};

TEST_P(Allocation, AWarmRunIntoTheCallersBuffersAsksForNoTensorMemory) {
  const Model model = LoadNetwork({.threads = GetParam()});
  const Tensor image = Image(0);
  std::vector<Tensor> outputs = {Tensor(DType::kFloat32, image.shape())};
  ASSERT_TRUE(model.WarmUp({{"x", image.shape()}}));
  large_requests = 0;
  for (int i = 0; i < 10; ++i) ASSERT_TRUE(model.RunInto({{"x", image}}, outputs));
  EXPECT_EQ(large_requests, 0);
  ASSERT_TRUE(model.Run({{"x", image}}));
  EXPECT_EQ(large_requests, 1) << "without a buffer, the output is allocated";
}

TEST_P(Allocation, EachThatFailsIsAnErrorAfterWhichTheModelWorks) {
  const std::string& bytes = NetworkBytes();
  const Tensor image = Image(0);
  const Tensor expected = Value(LoadNetwork().Run({{"x", image}}))[0];
  int64_t refused = 0;
  for (;; ++refused) {
    large_requests = 0;
    request_to_refuse = refused;
    const Result<Model> model =
        Model::LoadFromMemory(bytes.data(), bytes.size(), {.threads = GetParam()});
    const auto outputs = RunIfLoaded(model, image);
    request_to_refuse = -1;
    if (large_requests <= refused) break;
    // The standard library's sorts do without the buffers that they are refused.
    if (!outputs) {
      EXPECT_EQ(outputs.error().code, ErrorCode::kOutOfResources) << outputs.error().message;
    }
    if (model) {
      EXPECT_TRUE(Identical(Value(model->Run({{"x", image}}))[0], expected)) << refused;
    }
  }
  EXPECT_GT(refused, 5);
}

INSTANTIATE_TEST_SUITE_P(Threads, Allocation, testing::Values(1, 2),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace octet::internal
