#include "quant/data/sources/image_list.h"
#include "tests/fuzz/harness.h"

namespace octet::internal {

void Fuzz(std::string_view bytes) { ReadImageList(AsFile(bytes)).IgnoreError(); }

}  // namespace octet::internal
