cmake_minimum_required(VERSION 3.25)
project(wasmfit LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(cmake/dependencies.cmake)

add_compile_options(-Wall -Wextra -Wshadow -Werror -Wno-sign-compare -Wno-missing-designated-field-initializers
                    -Wno-missing-field-initializers)
include_directories(${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src)

if(EMSCRIPTEN)
  # Atomics cost nothing on an unshared memory, so one set of objects serves the builds with and without threads.
  add_compile_options(-fwasm-exceptions -msimd128 -matomics -mbulk-memory)
  # Only a module's first thread reaches a static, and its memory goes as a whole.
  set(size_level -Oz -fno-threadsafe-statics -fno-c++-static-destructors)
  if(NOT "$ENV{WASMFIT_QUICK}")
    # LLVM's inliner takes loads and stores to be free, which in wasm they are not.
    list(APPEND size_level -flto "SHELL:-mllvm -inline-memaccess-cost=5")
  endif()
  # Kernels are vectorised and unrolled by hand; the compiler's own versions of their scalar tails only add size.
  set(speed_level -O2 -fno-vectorize -fno-slp-vectorize)
else()
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -gline-tables-only)
  add_link_options(-fsanitize=address,undefined -fuse-ld=lld)
  set(size_level -O0)
  set(speed_level -O1)
endif()

file(GLOB kernel_sources CONFIGURE_DEPENDS kernels/*.cpp)
function(add_kernels name)
  add_library(${name} STATIC ${kernel_sources})
  # No contraction: only the explicit multiply_add may fuse, so that a vector and its scalar tail agree.
  target_compile_options(${name} PRIVATE ${speed_level} -ffp-contract=off ${ARGN})
endfunction()
add_kernels(kernels_simd)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.cpp)
file(GLOB_RECURSE schemas CONFIGURE_DEPENDS src/*.fbs)
add_library(core STATIC ${core_sources})
target_compile_options(core PRIVATE ${size_level})
if(EMSCRIPTEN)
  target_compile_options(core PRIVATE -fno-rtti) # Only embind needs it.
endif()
target_link_libraries(core PUBLIC format_libraries)
target_flatbuffers_schemas(core ${schemas})

if(EMSCRIPTEN)
  add_kernels(kernels_relaxed -mrelaxed-simd)
  add_subdirectory(bindings)
else()
  enable_testing()
  add_subdirectory(tests)
endif()
