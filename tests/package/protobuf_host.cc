// protobuf_host MODEL DATA: a service that uses the system's protobuf beside both Octet libraries.
#include <google/protobuf/wrappers.pb.h>
#include <octet/evaluate.h>
#include <octet/model.h>

#include <iostream>

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const auto model = octet::Model::Load(argv[1]);
  if (!model || octet::Model::Load(argv[2])) return 1;
  const auto outputs =
      model->Run({{"image", octet::Tensor(octet::DType::kFloat32, {1, 1, 28, 28})}});
  if (!outputs || !octet::Evaluate({argv[1]}, {.path = argv[2], .samples = 8})) return 1;

  google::protobuf::StringValue sent;
  google::protobuf::StringValue received;
  sent.set_value(model->outputs()[0].name);
  if (!received.ParseFromString(sent.SerializeAsString())) return 1;
  std::cout << received.value() << " " << outputs->front().size() << "\n";
}
