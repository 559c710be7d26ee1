cmake_minimum_required(VERSION 3.18...3.30)
project(echomote_native LANGUAGES CXX)

if(NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  message(FATAL_ERROR "The kernels use the vector extensions of GCC and Clang.")
endif()

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

# No fused multiply-add: every instruction set, and the exported C, must round alike.
add_compile_options(-ffp-contract=off -fno-trapping-math -fno-strict-aliasing)
option(ECHOMOTE_SANITIZE "Build with AddressSanitizer and UBSan" OFF)
if(ECHOMOTE_SANITIZE)
  # GCC cannot mix a checked shift with a vector.
  add_compile_options(-fsanitize=address,undefined -fno-sanitize=shift -fno-sanitize-recover=all -O1)
  add_link_options(-fsanitize=address,undefined)
endif()

nanobind_add_module(_native NOMINSIZE module.cpp plan.cpp kernel.cpp motion.cpp)

# GCC would otherwise undo the interleaving of independent operations.
set_source_files_properties(lanes.cpp PROPERTIES COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-fno-tree-ter>)

# The same kernel sources, once for each instruction set.
function(add_kernels name vector_bytes)
  add_library(kernels_${name} OBJECT lanes.cpp series.cpp finish.cpp front_end.cpp)
  target_compile_definitions(kernels_${name} PRIVATE INSTRUCTION_SET=${name} VECTOR_BYTES=${vector_bytes})
  target_compile_options(kernels_${name} PRIVATE -Wall -Wextra -Wno-maybe-uninitialized -Wno-uninitialized ${ARGN})
  target_link_libraries(_native PRIVATE kernels_${name})
endfunction()

add_kernels(baseline 16)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64" AND NOT CMAKE_OSX_ARCHITECTURES MATCHES "arm64")
  add_kernels(avx2 32 -mavx2)
  add_kernels(avx512 64 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mprefer-vector-width=512)
  target_compile_definitions(_native PRIVATE WITH_X86_KERNELS)
endif()

install(TARGETS _native LIBRARY DESTINATION echomote)
