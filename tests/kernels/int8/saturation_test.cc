#include "kernels/saturation.h"

#include "gmock/gmock.h"

namespace octet::internal {
namespace {

using Groups = std::vector<WeightGroup>;

TEST(SaturationGroups, OfALinearLayer) {
  const LayerGeometry layer{.input_channels = 11};
  EXPECT_EQ(SaturationGroups(layer, 1), Groups{});
  EXPECT_EQ(SaturationGroups(layer, 2), (Groups{{0, 1}, {2, 3}, {4, 5}, {6, 7}, {8, 9}}));
  EXPECT_EQ(SaturationGroups(layer, 4), (Groups{{0, 1, 4, 5}, {2, 3, 6, 7}, {8, 9}}));
}

TEST(SaturationGroups, PairAnOddChannelWithTheNextTap) {
  EXPECT_THAT(SaturationGroups({.input_channels = 3, .kernel = {1, 2}}, 2),
              testing::UnorderedElementsAreArray(Groups{{0, 2}, {2, 4}, {4, 1}, {1, 3}, {3, 5}}));
}

TEST(SaturationGroups, BoundEachSignOnItsOwn) {
  const auto is_safe = [](const std::vector<int8_t>& weights) {
    return AreSafe(weights, {{0, 1, 2, 3}});
  };
  EXPECT_TRUE(is_safe({127, 1, -64, -64}));
  EXPECT_FALSE(is_safe({127, 2, -64, -64}));
  EXPECT_FALSE(is_safe({127, 1, -64, -65}));
}

TEST(FastestGroupSize, IsNoLargerThanTheKernelNeeds) {
  LayerGeometry layer{.input_channels = 512,
                      .output_channels = 512,
                      .kernel = {3, 3},
                      .unit_steps = true,
                      .output = {28, 28}};
  EXPECT_EQ(FastestGroupSize(layer), 2);
  layer.output = {7, 7};
  EXPECT_EQ(FastestGroupSize(layer), 4);
  EXPECT_EQ(FastestGroupSize({.groups = 32, .kernel = {3, 3}}), 4);
  EXPECT_EQ(FastestGroupSize({.groups = 32, .kernel = {5, 5}}), 1);
}

}  // namespace
}  // namespace octet::internal
