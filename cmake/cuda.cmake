# Sets foothill_has_cuda, and says how kernels are compiled.
include(CheckIncludeFileCXX)
include(CheckLanguage)

# A toolkit that will not do costs a warning, not the build.
macro(foothill_enable_cuda)
  # The version is asked first, because an old nvcc would fail on the architectures below.
  execute_process(COMMAND "${CMAKE_CUDA_COMPILER}" --version OUTPUT_VARIABLE nvcc_banner)
  string(REGEX MATCH "release ([0-9.]+)" nvcc_release "${nvcc_banner}")
  if(NOT nvcc_release OR CMAKE_MATCH_1 VERSION_LESS 12.4)
    message(WARNING "Building without CUDA: ${CMAKE_CUDA_COMPILER} is not nvcc 12.4 or later")
  else()
    if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
      set(CMAKE_CUDA_ARCHITECTURES 80-real 89-real 90)  # the last also as PTX, for later GPUs
    endif()
    enable_language(CUDA)
    find_package(CUDAToolkit)
    set(CMAKE_REQUIRED_INCLUDES ${CUDAToolkit_INCLUDE_DIRS})
    check_include_file_cxx(cublasLt.h FOOTHILL_HAS_CUBLAS_HEADERS)
    unset(CMAKE_REQUIRED_INCLUDES)
    if(NOT TARGET CUDA::cudart_static)
      message(WARNING "Building without CUDA: the toolkit has no static runtime")
    elseif(NOT FOOTHILL_HAS_CUBLAS_HEADERS)
      message(WARNING "Building without CUDA: the toolkit lacks cuBLAS's headers (libcublas-dev)")
      unset(FOOTHILL_HAS_CUBLAS_HEADERS CACHE)  # so that they are noticed once they are installed
    else()
      set(foothill_has_cuda ON)
    endif()
  endif()
endmacro()

set(foothill_has_cuda OFF)
if(FOOTHILL_CUDA AND NOT CMAKE_CROSSCOMPILING)
  check_language(CUDA)
  if(CMAKE_CUDA_COMPILER)
    foothill_enable_cuda()
  endif()
endif()
message(STATUS "CUDA back end: ${foothill_has_cuda}")

# Compiles the CUDA back end into an object library.
function(foothill_cuda_kernels target)
  add_library(${target} OBJECT ${ARGN})
  foothill_configure(${target})
  target_compile_definitions(${target} PRIVATE FOOTHILL_TARGET=cuda)
  # CMake before 3.25.2 turns CUDA_STANDARD 20 into 17.
  set(flags -std=c++20 --fmad=false --expt-relaxed-constexpr -Xcompiler=-ffp-contract=off)
  if(FOOTHILL_WERROR)  # no kernel may spill, or keep an array outside its registers
    list(APPEND flags --Werror=all-warnings
      -Xptxas=-v,--warn-on-spills,--warn-on-local-memory-usage,--warning-as-error)
  endif()
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${flags}>")
  target_link_libraries(${target} PRIVATE CUDA::cudart_static)
endfunction()
