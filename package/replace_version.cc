// replace_version LIBRARY OLD NEW: makes a shared library ask for symbol version NEW, which it
// must already use, wherever it asked for OLD. patchelf can rename symbols but not their versions.
#include <elf.h>

#include <iostream>
#include <map>
#include <span>
#include <string>

#include "graph/base/files.h"
#include "graph/base/status.h"

namespace octet::internal {
namespace {

// The library comes from the pinned environment, so its offsets are trusted.
absl::Status ReplaceVersion(const std::string& path, const std::string& from,
                            const std::string& to) {
  OCTET_ASSIGN_OR_RETURN(std::string file, ReadFile(path));
  const auto* header = reinterpret_cast<Elf64_Ehdr*>(file.data());
  const std::span sections(reinterpret_cast<Elf64_Shdr*>(&file[header->e_shoff]), header->e_shnum);
  std::map<std::string, Elf64_Vernaux*> versions;
  for (const Elf64_Shdr& section : sections) {
    if (section.sh_type != SHT_GNU_verneed) continue;
    size_t library_at = section.sh_offset;
    for (size_t i = 0; i < section.sh_info; ++i) {
      const auto* library = reinterpret_cast<Elf64_Verneed*>(&file[library_at]);
      size_t version_at = library_at + library->vn_aux;
      for (size_t j = 0; j < library->vn_cnt; ++j) {
        auto* version = reinterpret_cast<Elf64_Vernaux*>(&file[version_at]);
        versions[&file[sections[section.sh_link].sh_offset + version->vna_name]] = version;
        version_at += version->vna_next;
      }
      library_at += library->vn_next;
    }
  }
  OCTET_REQUIRE(versions.contains(from) && versions.contains(to), path, ": does not use both ",
                from, " and ", to);
  versions[from]->vna_name = versions[to]->vna_name;
  versions[from]->vna_hash = versions[to]->vna_hash;
  return WriteFile(path, file);
}

}  // namespace
}  // namespace octet::internal

int main(int argc, char** argv) {
  const absl::Status status =
      argc == 4 ? octet::internal::ReplaceVersion(argv[1], argv[2], argv[3])
                : octet::internal::Invalid("usage: replace_version LIBRARY OLD NEW");
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
