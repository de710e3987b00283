cmake_minimum_required(VERSION 3.25)

file(STRINGS include/foothill/version.h version REGEX "^#define FOOTHILL_VERSION_")
list(TRANSFORM version REPLACE ".* " "")
list(JOIN version . version)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS include/foothill/version.h)
project(foothill VERSION ${version} LANGUAGES CXX)

option(FOOTHILL_ACLNN "Build the layer that implements CANN's aclnn C interface" OFF)
option(FOOTHILL_CUDA "Build the CUDA back end if nvcc is found" ON)
option(FOOTHILL_ONNXRUNTIME "Build the custom-op library for ONNX Runtime" ON)
option(FOOTHILL_PYTHON "Build the Python extension, and install only that" OFF)
option(FOOTHILL_TESTS "Build the C++ tests" OFF)
option(FOOTHILL_WERROR "Treat warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

# Most of a small file's compile time goes to its headers, so files are compiled in batches. Names
# that are local to a file must therefore differ from those of others in its namespace.
option(FOOTHILL_UNITY "Compile source files in batches" ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

include(GNUInstallDirs)
include(cmake/dependencies.cmake)
include(cmake/targets.cmake)
include(cmake/cuda.cmake)

# An operator's folder is found by itself: cpu*.cc and *.cu are kernels, and the rest is common.
file(GLOB_RECURSE common CONFIGURE_DEPENDS src/*.cc)
file(GLOB_RECURSE cpu_kernels CONFIGURE_DEPENDS
  src/gemm/cpu*.cc src/ops/cpu*.cc src/cpu/stages.cc src/cpu/*_quantizer.cc)
file(GLOB_RECURSE cuda_kernels CONFIGURE_DEPENDS src/*.cu)
file(GLOB cuda_runtime src/api/with_cuda.cc src/cuda/cublas.cc src/cuda/queue.cc src/ops/cuda_kernels.cc)
file(GLOB cuda_absent src/api/without_cuda.cc)
list(REMOVE_ITEM common ${cpu_kernels} ${cuda_runtime} ${cuda_absent})
# The kernels' shared stages are tuned as calls, and stay out of their callers' batches.
set_source_files_properties(src/cpu/stages.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# Everything but the CUDA back end, for which the tests have more than one.
add_library(foothill_common OBJECT ${common})
foothill_configure(foothill_common)
foothill_cpu_kernels(foothill common_objects ${cpu_kernels})
list(APPEND common_objects $<TARGET_OBJECTS:foothill_common>)

# The whole library without CUDA, for whatever links no GPU code.
add_library(foothill_no_cuda OBJECT ${cuda_absent})
foothill_configure(foothill_no_cuda)
set(cpu_only_objects ${common_objects} $<TARGET_OBJECTS:foothill_no_cuda>)

set(library_objects ${cpu_only_objects})
if(foothill_has_cuda)
  foothill_cuda_kernels(foothill_cuda ${cuda_runtime} ${cuda_kernels})
  set(library_objects ${common_objects} $<TARGET_OBJECTS:foothill_cuda>)
endif()

foothill_library(foothill ${library_objects})
add_library(foothill::foothill ALIAS foothill)

if(FOOTHILL_ONNXRUNTIME)
  add_subdirectory(bindings/onnxruntime)
endif()

if(FOOTHILL_PYTHON)
  add_subdirectory(bindings/python)
endif()

# The tests install the C++ package too, so that one build serves them all.
if(FOOTHILL_TESTS OR NOT FOOTHILL_PYTHON)
  include(cmake/install.cmake)
  if(FOOTHILL_ACLNN)
    add_subdirectory(bindings/aclnn)
  endif()
endif()

if(FOOTHILL_TESTS)
  # Most tests call functions that a shared library hides, and one checks what it exports.
  foothill_library(foothill_static STATIC EXCLUDE_FROM_ALL ${library_objects})
  foothill_library(foothill_shared SHARED EXCLUDE_FROM_ALL ${library_objects})

  enable_testing()
  add_subdirectory(tests/cpp)
  if(TARGET foothill_aclnn)
    add_subdirectory(tests/aclnn)
  endif()
  if(foothill_has_cuda)
    add_subdirectory(tests/cuda)
  endif()
endif()
