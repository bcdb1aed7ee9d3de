// C++ conveniences over ONNX's messages on upb.
#ifndef OCTET_GRAPH_ONNX_PROTO_H_
#define OCTET_GRAPH_ONNX_PROTO_H_

#include <memory>
#include <span>
#include <string_view>

#include "third_party/onnx.upb.h"

namespace octet::internal {

using Arena = std::unique_ptr<upb_Arena, void (*)(upb_Arena*)>;
inline Arena MakeArena() { return {upb_Arena_New(), upb_Arena_Free}; }

inline std::string_view View(upb_StringView text) { return {text.data, text.size}; }

// A repeated field, as in `Repeated(onnx_GraphProto_node, graph)`.
template <typename Element, typename Message>
std::span<const Element> Repeated(const Element* (*field)(const Message*, size_t*),
                                  const Message* message) {
  size_t size = 0;
  const Element* data = field(message, &size);
  return {data, size};
}

// Protobuf's own limit on a serialized message.
inline constexpr size_t kMaxMessageBytes = INT32_MAX;

// Each subgraph adds three levels of messages. This leaves room for more than limits.h allows, so
// that the clearer error comes first.
inline constexpr uint16_t kMaxMessageDepth = 128;

}  // namespace octet::internal

#endif  // OCTET_GRAPH_ONNX_PROTO_H_
