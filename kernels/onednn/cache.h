// oneDNN's own cache of generated code, which belongs to the process and not to a model.
#ifndef OCTET_KERNELS_ONEDNN_CACHE_H_
#define OCTET_KERNELS_ONEDNN_CACHE_H_

namespace octet::internal {

// Kernels keep the code that they use.
void EmptyOneDnnCache();

}  // namespace octet::internal

#endif  // OCTET_KERNELS_ONEDNN_CACHE_H_
