// Choosing the back end through the public APIs.
#include "octet/octet.h"
#include "tests/engine/api/network.h"
#include "tests/support/tensors.h"

namespace octet::internal {
namespace {

// The message with which the C API refuses to load the network; empty if it loads.
std::string ErrorWithBackend(int32_t backend) {
  OctetOptions* const options = octet_options_new();
  octet_options_set_backend(options, backend);
  OctetModel* model = nullptr;
  OctetError* const error =
      octet_model_load_from_memory(NetworkBytes().data(), NetworkBytes().size(), options, &model);
  std::string message = error != nullptr ? octet_error_message(error) : "";
  octet_error_free(error);
  octet_model_free(model);
  octet_options_free(options);
  return message;
}

TEST(Backend, TheCApiRefusesAnUnknownOne) {
  EXPECT_EQ(ErrorWithBackend(OCTET_BACKEND_AUTO), "");
  EXPECT_EQ(ErrorWithBackend(OCTET_BACKEND_ONEDNN), "");
  EXPECT_THAT(ErrorWithBackend(7), testing::HasSubstr("no back end 7"));
}

TEST(Backend, BothGiveTheSameOutputsOverASequenceOfShapes) {
  const Model own = LoadNetwork();
  const Model onednn = LoadNetwork({.max_cached_plans = 2, .backend = Backend::kOneDnn});
  for (const int64_t side : {9, 1, 2, 17, 9, 3, 1}) {
    const Tensor image = Image(static_cast<int>(side), side, 18 - side);
    EXPECT_TRUE(
        AllClose(Value(onednn.Run({{"x", image}}))[0], Value(own.Run({{"x", image}}))[0], 1e-3))
        << side;
  }
}

}  // namespace
}  // namespace octet::internal
