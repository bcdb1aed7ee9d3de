// Runs the `octet` program as a user does, in a folder that holds the Fashion-MNIST example's
// files.
#ifndef OCTET_TESTS_CLI_CLI_TEST_H_
#define OCTET_TESTS_CLI_CLI_TEST_H_

#include <map>
#include <ostream>
#include <set>
#include <string>

#include "graph/base/tensor.h"
#include "tests/support/scratch_folder.h"

namespace octet::internal {

struct Finished {
  int exit_code = 0;
  std::string out;
  std::string err;

  // The value at a JSON pointer, such as "/models/0/path". Both throw unless `out` is valid JSON.
  double Number(const std::string& pointer) const;
  std::string Text(const std::string& pointer) const;
};
void PrintTo(const Finished& finished, std::ostream* stream);

// One message on standard error that has all the parts, and nothing on standard output.
testing::AssertionResult Failed(const Finished& finished, int exit_code,
                                const std::vector<std::string>& parts);

class Cli : public testing::Test {
 protected:
  Cli();

  // `arguments` and `before`, such as "ulimit -f 1;", are for the shell.
  Finished Octet(const std::string& arguments, const std::string& before = "");
  // The same, but it throws unless the program succeeds.
  Finished Ok(const std::string& arguments, const std::string& before = "");

  std::string Bytes(const std::string& name) const { return Must(ReadFile(folder_.Path(name))); }
  std::map<std::string, Tensor> Load(const std::string& name) const;
  void Save(const std::string& name, const std::map<std::string, Tensor>& arrays);
  void SaveModel(const std::string& name, const std::string& onnx_text);
  std::set<std::string> Listing(const std::string& name = "") const;

  // The first images of test.npz, times `factor`.
  Tensor Images(int64_t count, float factor = 1) const;

  ScratchFolder folder_;
};

}  // namespace octet::internal

#endif  // OCTET_TESTS_CLI_CLI_TEST_H_
