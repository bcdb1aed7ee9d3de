#ifndef OCTET_GRAPH_BASE_VERSION_H_
#define OCTET_GRAPH_BASE_VERSION_H_

namespace octet::internal {

inline constexpr char kVersion[] = "0.1.0";

}  // namespace octet::internal

#endif  // OCTET_GRAPH_BASE_VERSION_H_
