#include "tests/fuzz/harness.h"
#include "toolkit/data/numpy/reader.h"

namespace octet::internal {

void Fuzz(std::string_view bytes) {
  for (const Array& array : OpenNumpyFile(AsFile(bytes)).value_or(std::vector<Array>())) {
    if (array.rows() > 0) array.read_rows(array.rows() - 1, 1).IgnoreError();
    array.ReadAll().IgnoreError();
  }
}

}  // namespace octet::internal
