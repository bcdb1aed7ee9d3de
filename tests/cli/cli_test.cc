#include "tests/cli/cli_test.h"

#include <sys/wait.h>

#include <cstdlib>

#include "nlohmann/json.hpp"
#include "tests/support/onnx_text.h"
#include "toolkit/data/numpy/reader.h"
#include "toolkit/data/numpy/writer.h"

namespace octet::internal {
namespace {

namespace fs = std::filesystem;

nlohmann::json ValueAt(const std::string& text, const std::string& pointer) {
  return nlohmann::json::parse(text).at(nlohmann::json::json_pointer(pointer));
}

}  // namespace

double Finished::Number(const std::string& pointer) const { return ValueAt(out, pointer); }
std::string Finished::Text(const std::string& pointer) const { return ValueAt(out, pointer); }

void PrintTo(const Finished& finished, std::ostream* stream) {
  *stream << "exit " << finished.exit_code << "\n" << finished.out << finished.err;
}

testing::AssertionResult Failed(const Finished& finished, int exit_code,
                                const std::vector<std::string>& parts) {
  const size_t start = finished.err.find("error: ");
  const bool as_expected = finished.exit_code == exit_code && finished.out.empty() &&
                           start != std::string::npos &&
                           std::ranges::all_of(parts, [&](const std::string& part) {
                             return finished.err.find(part, start) != std::string::npos;
                           });
  return testing::AssertionResult(as_expected) << testing::PrintToString(finished);
}

Cli::Cli() {
  for (const char* name : {"model.onnx", "calibration.npz", "test.npz"}) {
    folder_.Write(name, Must(ReadFile(fs::path("examples/fashion_mnist") / name)));
  }
  fs::create_directory_symlink(fs::absolute("tests/toolkit/data/files/fixtures"),
                               folder_.Path("fixtures"));
}

Finished Cli::Octet(const std::string& arguments, const std::string& before) {
  const std::string out = testing::TempDir() + "/out";
  const std::string err = testing::TempDir() + "/err";
  const std::string line =
      absl::StrCat("cd '", folder_.Path(), "' && (", before, " '", fs::absolute("octet").string(),
                   "' ", arguments, ") >'", out, "' 2>'", err, "'");
  const int status = std::system(line.c_str());  // NOLINT(bugprone-command-processor)
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, Must(ReadFile(out)), Must(ReadFile(err))};
}

Finished Cli::Ok(const std::string& arguments, const std::string& before) {
  Finished finished = Octet(arguments, before);
  if (finished.exit_code != 0)
    throw std::runtime_error(arguments + ": " + testing::PrintToString(finished));
  return finished;
}

std::map<std::string, Tensor> Cli::Load(const std::string& name) const {
  std::map<std::string, Tensor> tensors;
  for (const Array& array : Must(OpenNumpyFile(folder_.Path(name))))
    tensors[array.name] = Must(array.ReadAll());
  return tensors;
}

void Cli::Save(const std::string& name, const std::map<std::string, Tensor>& arrays) {
  std::vector<Array> list;
  list.reserve(arrays.size());
  for (const auto& [key, tensor] : arrays) list.push_back(ArrayOf(key, tensor));
  Must(WriteNpz(folder_.Write(name, ""), list));
}

void Cli::SaveModel(const std::string& name, const std::string& onnx_text) {
  folder_.Write(name, OnnxFromText(onnx_text));
}

std::set<std::string> Cli::Listing(const std::string& name) const {
  std::set<std::string> names;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_.Path(name)))
    names.insert(entry.path().filename());
  return names;
}

Tensor Cli::Images(int64_t count, float factor) const {
  Tensor images = Must(Must(OpenNumpyFile(folder_.Path("test.npz")))[0].read_rows(0, count));
  for (float& value : images.values<float>()) value *= factor;
  return images;
}

}  // namespace octet::internal
