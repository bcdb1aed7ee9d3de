#include "kernels/transformer/targets.h"

#include <map>

#include "kernels/targets/targets.h"

namespace octet::internal {

const TransformerLoops* TransformerLoopsOf(Isa isa) {
  using Part = void (*)(TransformerLoops&);
  // Never destroyed: other threads may still be running when the process ends.
  static const auto* const tables = [] {
    auto* const runnable = new std::map<Isa, TransformerLoops>;
    const auto add = [&](Isa each, std::initializer_list<Part> parts) {
      const Target* const target = TargetOf(each);
      if (target == nullptr) return;
      TransformerLoops& loops = (*runnable)[each] = {&target->rows, target->cache_bytes};
      for (const Part part : parts) part(loops);
    };
    add(Isa::kAvx2, {avx2::AddRoundedProducts, avx2::AddWordAttention, avx2::AddExactProducts,
                     avx2::AddAttention});
    add(Isa::kAvxVnni, {avx_vnni::AddRoundedProducts, avx_vnni::AddWordAttention,
                        avx2::AddExactProducts, avx2::AddAttention});
    add(Isa::kAvx512, {avx512::AddRoundedProducts, avx512::AddWordAttention,
                       avx512::AddExactProducts, avx512::AddAttention});
    add(Isa::kAvx512Vnni, {avx512_vnni::AddRoundedProducts, avx512_vnni::AddWordAttention,
                           avx512::AddExactProducts, avx512::AddAttention});
    add(Isa::kEmulated, {emulated::AddRoundedProducts, emulated::AddWordAttention,
                         emulated::AddExactProducts, emulated::AddAttention});
    return runnable;
  }();
  const auto found = tables->find(isa);
  return found == tables->end() ? nullptr : &found->second;
}

}  // namespace octet::internal
