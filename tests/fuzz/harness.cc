#include "tests/fuzz/harness.h"

#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <new>

namespace {

// Larger requests fail as they would on a small machine, which the API must report as an error.
constexpr size_t kMostBytes = 64 << 20;

void* Allocate(size_t bytes, size_t alignment) {
  void* memory = nullptr;
  if (bytes > kMostBytes || posix_memalign(&memory, alignment, bytes) != 0) throw std::bad_alloc();
  return memory;
}

}  // namespace

void* operator new(size_t bytes) { return Allocate(bytes, alignof(max_align_t)); }
void* operator new(size_t bytes, std::align_val_t alignment) {
  return Allocate(bytes, static_cast<size_t>(alignment));
}

std::string octet::internal::AsFile(std::string_view bytes) {
  static const std::string path = "fuzz-input-" + std::to_string(getpid());
  unlink(path.c_str());  // Some file systems flush a file that is written over.
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    octet::internal::Fuzz({reinterpret_cast<const char*>(data), size});
  } catch (const std::bad_alloc&) {
    return -1;  // Keeps the input out of the corpus.
  }
  return 0;
}
