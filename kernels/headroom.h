// A look ahead, for code that cannot survive a failed allocation.
#ifndef OCTET_KERNELS_HEADROOM_H_
#define OCTET_KERNELS_HEADROOM_H_

#include <sys/mman.h>

#include <cstddef>

namespace octet::internal {

// Whether the process's limits allow this much more memory now.
inline bool HasHeadroom(size_t bytes) {
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return pages != MAP_FAILED && munmap(pages, bytes) == 0;
}

}  // namespace octet::internal

#endif  // OCTET_KERNELS_HEADROOM_H_
