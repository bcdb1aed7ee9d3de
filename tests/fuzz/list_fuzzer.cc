#include "tests/fuzz/harness.h"
#include "toolkit/data/sources/list_file.h"

namespace octet::internal {

void Fuzz(std::string_view bytes) { ReadImageList(AsFile(bytes)).IgnoreError(); }

}  // namespace octet::internal
