// Commands that are killed or interrupted.
#include <sys/inotify.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>

#include "tests/cli/cli_test.h"

namespace octet::internal {
namespace {

using testing::Each;
using testing::Not;
using testing::StartsWith;

// What happens to the entries of one folder.
class FolderWatch {
 public:
  explicit FolderWatch(const std::string& path) {
    if (inotify_add_watch(descriptor_, path.c_str(), IN_CREATE | IN_MODIFY | IN_DELETE | IN_MOVE) <
        0)
      throw std::runtime_error("cannot watch " + path);
  }
  FolderWatch(const FolderWatch&) = delete;
  FolderWatch& operator=(const FolderWatch&) = delete;
  ~FolderWatch() { close(descriptor_); }

  // By name, the union of the events since the last call.
  std::map<std::string, uint32_t> TakeEvents() const {
    std::map<std::string, uint32_t> events;
    std::array<char, 1 << 16> buffer{};
    for (ssize_t size = 0; (size = read(descriptor_, buffer.data(), buffer.size())) > 0;) {
      inotify_event event{};
      for (size_t at = 0; at < size; at += sizeof(event) + event.len) {
        std::memcpy(&event, &buffer[at], sizeof(event));
        if (event.len > 0) events[&buffer[at + sizeof(event)]] |= event.mask & ~IN_ISDIR;
      }
    }
    return events;
  }

 private:
  int descriptor_ = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
};

// Then there is no moment at which a kill would leave a part of it.
TEST_F(Cli, EveryOutputGetsItsNameOnlyByARename) {
  Save("calls/a.npz", {{"image", Images(1)}});
  const std::string data = " model.onnx --data calibration.npz --samples 8 ";
  const std::map<std::string, std::vector<std::string>> outputs_of = {
      {"calibrate" + data + "--effort fast -o a --save-stats b --report c", {"a", "b", "c"}},
      {"tune" + data + "--effort fast --max-drop 50% -o d", {"d"}},
      {"train" + data + "--steps 2 --checkpoint-steps 1 -o e --checkpoint f --report g",
       {"e", "f", "g"}},
      {"run" + data + "-o a", {"a"}},
      {"run model.onnx --data calls -o h", {"h"}},
      {"convert model.onnx --precision bf16 -o i", {"i"}}};
  const FolderWatch watch(folder_.Path());
  for (const auto& [command, outputs] : outputs_of) {
    Ok(command);
    std::map<std::string, uint32_t> events = watch.TakeEvents();
    for (const std::string& name : outputs)
      EXPECT_EQ(events[name], IN_MOVED_TO) << command << ": " << name;
  }
}

TEST_F(Cli, ASignalLeavesTheOlderOutputAndAWholeCheckpoint) {
  const std::string train =
      "train model.onnx --data calibration.npz --samples 8 --lr 0.0001 --schedule constant -o out ";
  folder_.Write("out", "older");
  for (const int signal : {SIGINT, SIGTERM, SIGKILL}) {
    const std::string checkpoint = absl::StrCat("checkpoint", signal);
    // The shell becomes the program, which gets the signal once it is at work.
    const std::string sender = absl::StrCat("sh -c '(while [ ! -e ", checkpoint,
                                            " ] && kill -0 $$; do sleep 0.01; done; kill -", signal,
                                            " $$) & exec env \"$@\"' sh");
    const Finished stopped =
        Octet(absl::StrCat(train, "--steps 1000000 --checkpoint ", checkpoint), sender);
    EXPECT_THAT(stopped.exit_code, testing::AnyOf(128 + signal, -1)) << stopped.err;
    EXPECT_EQ(Bytes("out"), "older");
    EXPECT_TRUE(Load(checkpoint).contains("octet_checkpoint_version"));
    if (signal != SIGKILL) {
      EXPECT_THAT(Listing(), Each(Not(StartsWith("."))));
    }
  }
}

}  // namespace
}  // namespace octet::internal
