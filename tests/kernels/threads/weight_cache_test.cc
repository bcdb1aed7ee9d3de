#include "kernels/weight_cache.h"

#include <latch>
#include <new>
#include <thread>

#include "gtest/gtest.h"

namespace octet::internal {
namespace {

TEST(WeightCache, AThreadWaitsOnlyForTheEntryThatItAsksFor) {
  WeightCache cache;
  const Tensor weights(DType::kInt8, {4});
  cache.Pin(weights);
  std::latch packing(1);
  std::latch other_served(1);
  const std::jthread slow([&] {
    cache.Get<int>(weights, "slow", [&] {
      packing.count_down();
      other_served.wait();
      return 1;
    });
  });
  packing.wait();
  EXPECT_EQ(*cache.Get<int>(weights, "other", [] { return 2; }), 2);
  other_served.count_down();
  EXPECT_EQ(*cache.Get<int>(weights, "slow", [] { return 3; }), 1);
}

TEST(WeightCache, KeepsOnlyWhatIsMadeOfPinnedConstants) {
  WeightCache cache;
  Tensor pinned(DType::kInt8, {4});
  cache.Pin(pinned);
  const auto is_kept = [&](const Tensor& source) {
    const std::weak_ptr<const int> packed = cache.Get<int>(source, "int", [] { return 1; });
    return !packed.expired();
  };
  EXPECT_TRUE(is_kept(pinned));
  EXPECT_TRUE(is_kept(Tensor(DType::kInt8, {2}, pinned.data<int8_t>() + 2)));
  EXPECT_TRUE(is_kept(*cache.Get<Tensor>(pinned, "copy", [&] { return Clone(pinned); })));
  EXPECT_FALSE(is_kept(Clone(pinned)));
}

TEST(WeightCache, PacksAgainAfterAFailure) {
  WeightCache cache;
  const Tensor weights(DType::kInt8, {4});
  EXPECT_THROW(cache.Get<int>(weights, "int", []() -> int { throw std::bad_alloc(); }),
               std::bad_alloc);
  EXPECT_EQ(*cache.Get<int>(weights, "int", [] { return 1; }), 1);
}

}  // namespace
}  // namespace octet::internal
