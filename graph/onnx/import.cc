#include "graph/onnx/import.h"

#include <filesystem>
#include <vector>

#include "graph/base/files.h"
#include "graph/ir/verifier.h"
#include "graph/onnx/blocked_import.h"
#include "graph/onnx/graph_reader.h"
#include "graph/onnx/sequences.h"
#include "graph/onnx/upgrade.h"
#include "graph/onnx/vendor_attention.h"
#include "graph/passes/widen_floats.h"

namespace octet::internal {
namespace {

int DecodeOptions() {
  return static_cast<int>(kUpb_DecodeOption_AliasString |
                          upb_DecodeOptions_MaxDepth(kMaxMessageDepth));
}

absl::Status ExplainUnreadable(std::string_view bytes) {
  if (bytes.starts_with("PK\x03\x04") || bytes.starts_with("\x80\x02"))
    return Invalid(
        "not an ONNX model but a zip archive or PyTorch checkpoint; export the model to ONNX");
  // Every exporter writes ir_version first.
  if (bytes.starts_with('\x08'))
    return Invalid("the ONNX model is truncated or damaged; copy or download it again");
  return Invalid("not an ONNX model, or a damaged one; name a valid .onnx file");
}

absl::StatusOr<const onnx_ModelProto*> ParseModel(std::string_view bytes, upb_Arena* arena) {
  OCTET_REQUIRE(!bytes.empty(), "the file is empty, not an ONNX model");
  OCTET_REQUIRE(bytes.size() <= kMaxMessageBytes,
                "an ONNX file cannot pass 2 GiB; save the weights as external data");
  onnx_ModelProto* model = onnx_ModelProto_new(arena);
  const upb_DecodeStatus status =
      upb_Decode(bytes.data(), bytes.size(), UPB_UPCAST(model), &onnx__ModelProto_msg_init, nullptr,
                 DecodeOptions(), arena);
  OCTET_REQUIRE(status != kUpb_DecodeStatus_MaxDepthExceeded,
                "subgraphs or types nest deeper than the limit");
  if (status != kUpb_DecodeStatus_Ok || !onnx_ModelProto_has_graph(model))
    return ExplainUnreadable(bytes);
  return model;
}

int64_t FindOpset(std::span<const onnx_OperatorSetIdProto* const> imports) {
  for (const auto* entry : imports) {
    const std::string_view domain = View(onnx_OperatorSetIdProto_domain(entry));
    if (domain.empty() || domain == "ai.onnx") return onnx_OperatorSetIdProto_version(entry);
  }
  return 0;
}

// ONNX requires the opsets of a model and its functions to agree on the operators in use.
absl::StatusOr<int> ReadOpset(const onnx_ModelProto* model) {
  const auto imports = Repeated(onnx_ModelProto_opset_import, model);
  OCTET_REQUIRE(!imports.empty(),
                "the model names no opset: it is truncated or damaged; copy or download it again");
  int64_t opset = FindOpset(imports);
  for (const auto* function : Repeated(onnx_ModelProto_functions, model)) {
    if (opset == 0) opset = FindOpset(Repeated(onnx_FunctionProto_opset_import, function));
  }
  if (opset < 0 || opset > kNewestOpset) {
    return Unsupported("opset ", opset, " is not supported; export the model with an opset from ",
                       kOldestOpset, " to ", kNewestOpset);
  }
  return opset == 0 ? kNewestOpset : static_cast<int>(opset);
}

absl::Status CheckPorts(const Graph& graph) {
  OCTET_REQUIRE(!graph.outputs.empty(), "the model has no outputs");
  for (const auto* ports : {&graph.inputs, &graph.outputs}) {
    for (const Port& port : *ports) {
      OCTET_REQUIRE(port.dtype != DType::kUndefined,
                    ports == &graph.inputs ? "input '" : "output '", port.name,
                    "' has no element type; declare one in the model");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Graph> Import(std::string_view bytes, TensorReader tensors) {
  const Arena arena = MakeArena();
  OCTET_ASSIGN_OR_RETURN(const onnx_ModelProto* model, ParseModel(bytes, arena.get()));
  OCTET_ASSIGN_OR_RETURN(const int opset, ReadOpset(model));
  NamePool names;
  OCTET_ASSIGN_OR_RETURN(Graph graph, ReadGraph(model, tensors, names));
  tensors = TensorReader(nullptr, {});  // It shares the tensors that widening replaces.
  for (const auto* entry : Repeated(onnx_ModelProto_metadata_props, model)) {
    graph.metadata[std::string(View(onnx_StringStringEntryProto_key(entry)))] =
        View(onnx_StringStringEntryProto_value(entry));
  }
  OCTET_RETURN_IF_ERROR(CheckPorts(graph));
  OCTET_RETURN_IF_ERROR(ImportBlockedWeights(graph, names));
  OCTET_RETURN_IF_ERROR(UpgradeOperators(graph, opset, names));
  OCTET_RETURN_IF_ERROR(LowerSequences(graph, names));
  OCTET_RETURN_IF_ERROR(ConvertVendorAttention(graph, names));
  OCTET_RETURN_IF_ERROR(Verify(graph));
  OCTET_RETURN_IF_ERROR(WidenFloats(graph, names));
  return graph;
}

// Where the model seems to be, and where each link on the way to it leads: download caches link
// both the model and its data into other folders.
std::vector<std::string> FoldersOf(std::filesystem::path path) {
  constexpr size_t kMaxLinks = 40;  // As many as Linux follows.
  std::vector<std::string> folders;
  std::error_code not_a_link;
  while (!not_a_link && folders.size() <= kMaxLinks) {
    folders.push_back(path.has_parent_path() ? path.parent_path().string() : ".");
    path = folders.back() / std::filesystem::read_symlink(path, not_a_link);
  }
  return folders;
}

}  // namespace

absl::StatusOr<Graph> ImportModelFile(const std::string& path,
                                      std::vector<std::string>* external_files) {
  OCTET_ASSIGN_OR_RETURN(const auto file, MappedFile::Open(path));
  return WithContext(
      Import(file->bytes(), TensorReader(file.get(), FoldersOf(path), external_files)), path);
}

absl::StatusOr<Graph> ImportModel(std::string_view bytes, const std::string& folder) {
  std::vector<std::string> folders;
  if (!folder.empty()) folders.push_back(folder);
  return Import(bytes, TensorReader(nullptr, std::move(folders)));
}

absl::StatusOr<NamedTensor> ImportTensor(std::string_view bytes) {
  const Arena arena = MakeArena();
  const onnx_TensorProto* proto =
      bytes.empty() || bytes.size() > kMaxMessageBytes
          ? nullptr
          : onnx_TensorProto_parse_ex(bytes.data(), bytes.size(), nullptr, DecodeOptions(),
                                      arena.get());
  OCTET_REQUIRE(proto != nullptr, "not an ONNX tensor, or a truncated one");
  OCTET_RETURN_IF_ERROR(ReadElementType(onnx_TensorProto_data_type(proto)).status());
  OCTET_ASSIGN_OR_RETURN(Tensor tensor, TensorReader(nullptr, {}).Read(proto));
  return NamedTensor{std::string(View(onnx_TensorProto_name(proto))), std::move(tensor)};
}

}  // namespace octet::internal
