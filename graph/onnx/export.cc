#include "graph/onnx/export.h"

#include <algorithm>
#include <deque>
#include <filesystem>
#include <string_view>
#include <vector>

#include "graph/base/files.h"
#include "graph/ir/verifier.h"
#include "graph/onnx/downgrade.h"
#include "graph/onnx/nibbles.h"
#include "graph/onnx/proto.h"

namespace octet::internal {
namespace {

// Smaller tensors stay inside the model, where shape inference can read them.
constexpr size_t kMinExternalBytes = 1024;
constexpr size_t kExternalAlignment = 4096;

// A file's bytes in order. They point into the graph's tensors and the writer's arena.
using Pieces = std::vector<std::string_view>;

size_t TotalBytes(const Pieces& pieces) {
  size_t total = 0;
  for (std::string_view piece : pieces) total += piece.size();
  return total;
}

std::string_view BytesOf(const Tensor& tensor) {
  return {tensor.data<char>(), StoredBytes(tensor)};
}
upb_StringView Alias(std::string_view text) {
  return upb_StringView_FromDataAndSize(text.data(), text.size());
}

int IrVersionOf(int opset) { return opset <= 22 ? 10 : std::min(opset - 12, 13); }

class ModelWriter {
 public:
  // With a `data_file`, large tensors refer to that file.
  explicit ModelWriter(std::string data_file = "") : data_file_(std::move(data_file)) {}

  // The graph must outlive the pieces.
  absl::StatusOr<Pieces> Write(const Graph& graph, int opset) {
    onnx_ModelProto* model = onnx_ModelProto_new(arena());
    onnx_ModelProto_set_ir_version(model, IrVersionOf(opset));
    onnx_ModelProto_set_producer_name(model, Alias("octet"));
    onnx_OperatorSetIdProto* entry = onnx_ModelProto_add_opset_import(model, arena());
    onnx_OperatorSetIdProto_set_domain(entry, Alias(""));
    onnx_OperatorSetIdProto_set_version(entry, opset);
    for (const auto& [key, value] : graph.metadata)
      Fill(onnx_ModelProto_add_metadata_props(model, arena()), key, value);

    // The weights are spliced in as fields of their own, so that they are never copied.
    onnx_GraphProto* proto = onnx_GraphProto_new(arena());
    FillWithoutConstants(proto, graph);
    Pieces body = {Serialize(onnx_GraphProto_serialize_ex, proto)};
    for (const auto& [name, value] : graph.constants) {
      onnx_TensorProto* header = onnx_TensorProto_new(arena());
      const bool is_inline = FillHeader(header, name, value);
      Pieces tensor = {Serialize(onnx_TensorProto_serialize_ex, header)};
      if (is_inline) AppendField(kRawDataField, {BytesOf(value)}, tensor);
      AppendField(kInitializerField, tensor, body);
    }
    Pieces pieces = {Serialize(onnx_ModelProto_serialize_ex, model)};
    AppendField(kGraphField, body, pieces);
    OCTET_REQUIRE(!failed_ && TotalBytes(pieces) <= kMaxMessageBytes,
                  "the model does not fit in ONNX's 2 GiB; write it to a file, so that its weights "
                  "can go beside it");
    return pieces;
  }

  const Pieces& external_data() const { return external_data_; }

 private:
  static constexpr int kGraphField = 7;
  static constexpr int kInitializerField = 5;
  static constexpr int kRawDataField = 9;

  upb_Arena* arena() const { return arena_.get(); }
  std::string_view Keep(std::string text) { return strings_.emplace_back(std::move(text)); }

  template <typename Message>
  std::string_view Serialize(char* (*serialize)(const Message*, int, upb_Arena*, size_t*),
                             const Message* message) {
    size_t size = 0;
    const char* bytes = serialize(
        message, static_cast<int>(upb_EncodeOptions_MaxDepth(kMaxMessageDepth)), arena(), &size);
    failed_ |= bytes == nullptr;
    return {bytes, bytes == nullptr ? 0 : size};
  }

  // A length-delimited field: its tag, its length as a varint, and its content.
  void AppendField(int number, const Pieces& content, Pieces& message) {
    std::string prefix(1, static_cast<char>(number << 3 | 2));
    size_t length = TotalBytes(content);
    for (; length >= 0x80; length >>= 7) prefix.push_back(static_cast<char>(length | 0x80));
    prefix.push_back(static_cast<char>(length));
    message.push_back(Keep(std::move(prefix)));
    message.insert(message.end(), content.begin(), content.end());
  }

  static void Fill(onnx_StringStringEntryProto* proto, std::string_view key,
                   std::string_view value) {
    onnx_StringStringEntryProto_set_key(proto, Alias(key));
    onnx_StringStringEntryProto_set_value(proto, Alias(value));
  }

  // Returns whether the data has yet to be written, inside the message.
  bool FillHeader(onnx_TensorProto* proto, std::string_view name, const Tensor& tensor) {
    onnx_TensorProto_set_name(proto, Alias(name));
    onnx_TensorProto_set_data_type(proto, static_cast<int32_t>(tensor.dtype()));
    for (int64_t extent : tensor.shape()) onnx_TensorProto_add_dims(proto, extent, arena());
    if (data_file_.empty() || StoredBytes(tensor) < kMinExternalBytes) return true;
    static constexpr char kZeros[kExternalAlignment] = {};
    const size_t offset = RoundUp(external_bytes_, kExternalAlignment);
    external_data_.emplace_back(kZeros, offset - external_bytes_);
    external_data_.push_back(BytesOf(tensor));
    external_bytes_ = offset + StoredBytes(tensor);
    onnx_TensorProto_set_data_location(proto, onnx_TensorProto_EXTERNAL);
    Fill(onnx_TensorProto_add_external_data(proto, arena()), "location", data_file_);
    Fill(onnx_TensorProto_add_external_data(proto, arena()), "offset", Keep(absl::StrCat(offset)));
    Fill(onnx_TensorProto_add_external_data(proto, arena()), "length",
         Keep(absl::StrCat(StoredBytes(tensor))));
    return false;
  }

  void Fill(onnx_TensorProto* proto, std::string_view name, const Tensor& tensor) {
    if (FillHeader(proto, name, tensor))
      onnx_TensorProto_set_raw_data(proto, Alias(BytesOf(tensor)));
  }

  void Fill(onnx_ValueInfoProto* proto, const Port& port) {
    onnx_ValueInfoProto_set_name(proto, Alias(port.name));
    if (port.dtype == DType::kUndefined) return;
    onnx_TypeProto_Tensor* type = onnx_TypeProto_mutable_tensor_type(
        onnx_ValueInfoProto_mutable_type(proto, arena()), arena());
    onnx_TypeProto_Tensor_set_elem_type(type, static_cast<int32_t>(port.dtype));
    if (!port.shape) return;
    onnx_TensorShapeProto* shape = onnx_TypeProto_Tensor_mutable_shape(type, arena());
    for (size_t i = 0; i < port.shape->size(); ++i) {
      onnx_TensorShapeProto_Dimension* dim = onnx_TensorShapeProto_add_dim(shape, arena());
      if ((*port.shape)[i] >= 0) {
        onnx_TensorShapeProto_Dimension_set_dim_value(dim, (*port.shape)[i]);
      } else if (i < port.dimension_names.size() && !port.dimension_names[i].empty()) {
        onnx_TensorShapeProto_Dimension_set_dim_param(dim, Alias(port.dimension_names[i]));
      }
    }
  }

  void Fill(onnx_AttributeProto* proto, const Attribute& value) {
    // In the order of Attribute's alternatives.
    constexpr int kTypes[] = {onnx_AttributeProto_INT,    onnx_AttributeProto_FLOAT,
                              onnx_AttributeProto_STRING, onnx_AttributeProto_INTS,
                              onnx_AttributeProto_FLOATS, onnx_AttributeProto_STRINGS,
                              onnx_AttributeProto_TENSOR, onnx_AttributeProto_GRAPH};
    onnx_AttributeProto_set_type(proto, kTypes[value.index()]);
    if (const auto* integer = std::get_if<int64_t>(&value)) {
      onnx_AttributeProto_set_i(proto, *integer);
    } else if (const auto* number = std::get_if<float>(&value)) {
      onnx_AttributeProto_set_f(proto, *number);
    } else if (const auto* text = std::get_if<std::string>(&value)) {
      onnx_AttributeProto_set_s(proto, Alias(*text));
    } else if (const auto* integers = std::get_if<std::vector<int64_t>>(&value)) {
      for (int64_t each : *integers) onnx_AttributeProto_add_ints(proto, each, arena());
    } else if (const auto* numbers = std::get_if<std::vector<float>>(&value)) {
      for (float each : *numbers) onnx_AttributeProto_add_floats(proto, each, arena());
    } else if (const auto* texts = std::get_if<std::vector<std::string>>(&value)) {
      for (const std::string& each : *texts)
        onnx_AttributeProto_add_strings(proto, Alias(each), arena());
    } else if (const auto* tensor = std::get_if<Tensor>(&value)) {
      Fill(onnx_AttributeProto_mutable_t(proto, arena()), "", *tensor);
    } else {
      const Graph& subgraph = *std::get<Subgraph>(value);
      onnx_GraphProto* graph = onnx_AttributeProto_mutable_g(proto, arena());
      FillWithoutConstants(graph, subgraph);
      for (const auto& [name, constant] : subgraph.constants)
        Fill(onnx_GraphProto_add_initializer(graph, arena()), name, constant);
    }
  }

  void Fill(onnx_NodeProto* proto, const Node& node) {
    onnx_NodeProto_set_name(proto, Alias(node.name));
    onnx_NodeProto_set_op_type(proto, Alias(node.op.type));
    for (const std::string& value : node.inputs)
      onnx_NodeProto_add_input(proto, Alias(value), arena());
    for (const std::string& value : node.outputs)
      onnx_NodeProto_add_output(proto, Alias(value), arena());
    for (const auto& [name, value] : node.op.attributes) {
      onnx_AttributeProto* attribute = onnx_NodeProto_add_attribute(proto, arena());
      onnx_AttributeProto_set_name(attribute, Alias(name));
      Fill(attribute, value);
    }
  }

  void FillWithoutConstants(onnx_GraphProto* proto, const Graph& graph) {
    onnx_GraphProto_set_name(proto, graph.name.empty() ? Alias("graph") : Alias(graph.name));
    for (const Node& node : graph.nodes) Fill(onnx_GraphProto_add_node(proto, arena()), node);
    for (const Port& port : graph.inputs) Fill(onnx_GraphProto_add_input(proto, arena()), port);
    for (const Port& port : graph.outputs) Fill(onnx_GraphProto_add_output(proto, arena()), port);
  }

  Arena arena_ = MakeArena();
  std::deque<std::string> strings_;
  std::string data_file_;
  Pieces external_data_;
  size_t external_bytes_ = 0;
  bool failed_ = false;
};

size_t ConstantBytes(const Graph& graph) {
  size_t total = 0;
  ForEachGraph(graph, [&](const Graph& each) {
    for (const auto& [name, value] : each.constants) total += StoredBytes(value);
  });
  return total;
}

absl::StatusOr<std::unique_ptr<AtomicFile>> WriteUncommitted(const std::string& path,
                                                             const Pieces& pieces) {
  OCTET_ASSIGN_OR_RETURN(auto file, AtomicFile::Create(path));
  for (std::string_view piece : pieces) OCTET_RETURN_IF_ERROR(file->Append(piece));
  return file;
}

absl::StatusOr<int> Prepare(Graph& graph) {
  OCTET_RETURN_IF_ERROR(Verify(graph));
  return DowngradeForExport(graph);
}

}  // namespace

absl::Status ExportModelFile(const Graph& graph, const std::string& path, size_t max_inline_bytes) {
  Graph standard = graph;
  OCTET_ASSIGN_OR_RETURN(const int opset, WithContext(Prepare(standard), path));
  const std::filesystem::path data_path = path + ".data";
  ModelWriter writer(ConstantBytes(standard) > max_inline_bytes ? data_path.filename() : "");
  OCTET_ASSIGN_OR_RETURN(const Pieces pieces, WithContext(writer.Write(standard, opset), path));
  OCTET_ASSIGN_OR_RETURN(const auto model, WriteUncommitted(path, pieces));
  if (!writer.external_data().empty()) {
    OCTET_ASSIGN_OR_RETURN(const auto data, WriteUncommitted(data_path, writer.external_data()));
    OCTET_RETURN_IF_ERROR(data->Commit());
  }
  return model->Commit();
}

absl::StatusOr<std::string> ExportModel(const Graph& graph) {
  Graph standard = graph;
  OCTET_ASSIGN_OR_RETURN(const int opset, Prepare(standard));
  ModelWriter writer;
  OCTET_ASSIGN_OR_RETURN(const Pieces pieces, writer.Write(standard, opset));
  std::string bytes;
  bytes.reserve(TotalBytes(pieces));
  for (std::string_view piece : pieces) bytes += piece;
  return bytes;
}

}  // namespace octet::internal
