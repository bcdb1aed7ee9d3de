// protobuf_host MODEL DATA: a service that uses the system's protobuf and ONNX beside both Octet
// libraries.
#include <octet/evaluate.h>
#include <octet/model.h>
#include <onnx/onnx_pb.h>

#include <fstream>
#include <iostream>

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const auto model = octet::Model::Load(argv[1]);
  if (!model || octet::Model::Load(argv[2])) return 1;
  const auto outputs =
      model->Run({{"image", octet::Tensor(octet::DType::kFloat32, {1, 1, 28, 28})}});
  if (!outputs || !octet::Evaluate({argv[1]}, {.path = argv[2], .samples = 8})) return 1;

  onnx::ModelProto parsed;
  std::ifstream file(argv[1], std::ios::binary);
  if (!parsed.ParseFromIstream(&file)) return 1;
  std::cout << parsed.graph().output(0).name() << " " << outputs->front().size() << "\n";
}
