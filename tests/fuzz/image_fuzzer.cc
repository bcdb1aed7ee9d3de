#include "quant/data/images/decode.h"
#include "tests/fuzz/harness.h"

namespace octet::internal {

void Fuzz(std::string_view bytes) { DecodeImage(bytes).IgnoreError(); }

}  // namespace octet::internal
