#include "quant/data/sources/list_file.h"
#include "tests/fuzz/harness.h"

namespace octet::internal {

void Fuzz(std::string_view bytes) { ReadImageList(AsFile(bytes)).IgnoreError(); }

}  // namespace octet::internal
