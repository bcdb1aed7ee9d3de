#include "toolkit/mpi/library.h"

#include <dlfcn.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"

namespace octet::internal {
namespace {

namespace fs = std::filesystem;

std::string_view NameOf(MpiFamily family) {
  return family == MpiFamily::kOpenMpi ? "Open MPI" : "MPICH";
}

std::vector<std::string> FileNames(MpiFamily family) {
  // Debian gives MPICH's another name.
  if (family == MpiFamily::kMpich) return {"libmpi.so.12", "libmpich.so.12"};
  if (family == MpiFamily::kOpenMpi) return {"libmpi.so.40"};
  return {"libmpi.so.12", "libmpich.so.12", "libmpi.so.40"};
}

// An MPI that is not the system's, such as conda's, has its library beside the launcher's programs.
std::vector<fs::path> FoldersOfLauncher() {
  constexpr std::string_view kPrograms[] = {"hydra_pmi_proxy", "prte", "prted", "orterun", "orted"};
  for (pid_t process = getppid(); process > 1;) {
    const fs::path entry = absl::StrCat("/proc/", process);
    std::error_code error;
    const fs::path program = fs::read_symlink(entry / "exe", error);
    if (std::ranges::count(kPrograms, program.filename().string()) > 0) {
      const fs::path prefix = program.parent_path().parent_path();
      return {prefix / "lib", prefix / "lib64"};
    }
    process = 0;
    std::ifstream status(entry / "status");
    for (std::string word; status >> word;) {
      if (word == "PPid:") status >> process;
    }
  }
  return {};
}

absl::StatusOr<MpiLibrary> Identify(void* handle, const Launcher& launcher) {
  Dl_info found{};
  void* start = dlsym(handle, "MPI_Init_thread");
  OCTET_REQUIRE(start != nullptr && dladdr(start, &found) != 0, "is no MPI library", kMpiRemedy);
  const bool is_open_mpi = dlsym(handle, "ompi_mpi_comm_world") != nullptr;
  MpiLibrary library{handle, found.dli_fname,
                     is_open_mpi ? MpiFamily::kOpenMpi : MpiFamily::kMpich};
  // Only a library with the standard ABI of MPI 5 has a version of it, and that has other handles.
  int major = -1;
  int minor = -1;
  if (void* version = dlsym(handle, "MPI_Abi_get_version"))
    reinterpret_cast<int (*)(int*, int*)>(version)(&major, &minor);
  OCTET_REQUIRE(major < 1, "has the standard ABI, and Octet takes that of MPICH or Open MPI",
                kMpiRemedy);
  OCTET_REQUIRE(launcher.family == MpiFamily::kUnknown || launcher.family == library.family, "is ",
                NameOf(library.family), "'s library, but ", NameOf(launcher.family),
                "'s launcher started this process", kMpiRemedy);
  return library;
}

}  // namespace

Launcher FindLauncher() {
  static constexpr std::pair<const char*, MpiFamily> kRankCounts[] = {
      {"OMPI_COMM_WORLD_SIZE", MpiFamily::kOpenMpi},
      {"PMI_SIZE", MpiFamily::kMpich},
      {"SLURM_STEP_NUM_TASKS", MpiFamily::kUnknown}};
  for (const auto& [variable, family] : kRankCounts) {
    const char* text = std::getenv(variable);
    if (int ranks = 0; text != nullptr && absl::SimpleAtoi(text, &ranks)) return {family, ranks};
  }
  return {};
}

absl::StatusOr<MpiLibrary> LoadMpi(const Launcher& launcher) {
  // The plug-ins of Open MPI look for its symbols.
  constexpr int kMode = RTLD_NOW | RTLD_GLOBAL;
  if (const char* path = std::getenv("OCTET_MPI_LIBRARY"); path != nullptr && *path != 0) {
    void* handle = dlopen(path, kMode);
    if (handle == nullptr)
      return absl::NotFoundError(
          absl::StrCat("cannot load the MPI library: ", dlerror(), kMpiRemedy));
    return WithContext(Identify(handle, launcher), path);
  }
  for (const std::string& name : FileNames(MpiFamily::kUnknown)) {
    if (void* handle = dlopen(name.c_str(), kMode | RTLD_NOLOAD))
      return WithContext(Identify(handle, launcher), name);
  }
  std::vector<fs::path> folders = FoldersOfLauncher();
  folders.emplace_back();
  const std::vector<std::string> names = FileNames(launcher.family);
  for (const fs::path& folder : folders) {
    for (const std::string& name : names) {
      const fs::path path = folder / name;
      if (void* handle = dlopen(path.c_str(), kMode))
        return WithContext(Identify(handle, launcher), path.string());
      if (std::error_code error; !folder.empty() && fs::exists(path, error))
        return absl::NotFoundError(
            absl::StrCat("cannot load the MPI library: ", dlerror(), kMpiRemedy));
    }
  }
  if (launcher.family != MpiFamily::kUnknown) {
    return absl::NotFoundError(absl::StrCat(NameOf(launcher.family),
                                            "'s launcher started this process, but its library ",
                                            names[0], " is missing", kMpiRemedy));
  }
  return absl::NotFoundError(
      absl::StrCat("distributed work needs MPI, and there is no ", absl::StrJoin(names, " or "),
                   "; install MPICH or Open MPI, and start the command with its mpirun"));
}

}  // namespace octet::internal
