// Working memory for the kernels, without the library's containers (see kernels.hpp).
#pragma once

#include <cstdlib>
#include <cstring>

namespace echomote {
namespace {

// Hands out aligned pieces of one allocation. With no memory yet, it only adds up their sizes.
struct Arena {
    char *memory;
    size_t used = 0;

    template <class T> T *take(size_t count) {
        T *piece = memory ? (T *)(memory + used) : nullptr;
        used += (count * sizeof(T) + 63) / 64 * 64;
        return piece;
    }
};

// Calls `lay_out(arena)` to size a zeroed allocation, and again to fill it. The caller frees it; null is failure.
template <class LayOut> void *in_one_allocation(LayOut lay_out) {
    Arena sizing{nullptr};
    lay_out(sizing);
    void *memory = aligned_alloc(64, sizing.used);
    if (!memory) return nullptr;
    Arena arena{(char *)memset(memory, 0, sizing.used)};
    lay_out(arena);
    return memory;
}

}  // namespace
}  // namespace echomote
