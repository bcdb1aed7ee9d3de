#include "tests/fuzz/harness.h"
#include "toolkit/data/images/decode.h"

namespace octet::internal {

void Fuzz(std::string_view bytes) { DecodeImage(bytes).IgnoreError(); }

}  // namespace octet::internal
