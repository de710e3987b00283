# How a C++ dependency is found: an installed package or FOOTHILL_DEPS_DIR, else conda-forge's
# through a conda client on PATH, else the pinned upstream release, whose SHA-256 is checked.
include(FetchContent)

set(FOOTHILL_DEPS_DIR "${PROJECT_BINARY_DIR}/deps" CACHE PATH "Where fetched dependencies are kept")

function(foothill_fetch_from_conda package spec)
  find_program(FOOTHILL_CONDA NAMES micromamba mamba conda)
  if(FOOTHILL_CONDA AND NOT EXISTS "${FOOTHILL_DEPS_DIR}/${package}/include")
    message(STATUS "Fetching ${spec} from conda-forge")
    execute_process(
      COMMAND "${FOOTHILL_CONDA}" create --yes --quiet --no-deps --override-channels
              --channel conda-forge --prefix "${FOOTHILL_DEPS_DIR}/${package}" "${spec}"
      OUTPUT_QUIET)
  endif()
endfunction()

# Packages misreport their versions, so a header is judged by whether it has what is needed.
function(foothill_header_suffices result directory)
  file(STRINGS "${directory}/${ARG_HEADER}" lines REGEX "${ARG_WITH}")
  if(lines STREQUAL "")
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

# Defines the target foothill_<package> for a dependency of which only the headers are used.
function(foothill_need_headers package)
  cmake_parse_arguments(ARG "" "HEADER;WITH;CONDA;URL;SHA256;INCLUDE" "SUFFIXES" ${ARGN})
  string(TOUPPER "FOOTHILL_${package}_INCLUDE_DIR" include)
  set(search ${include} ${ARG_HEADER} PATHS "${FOOTHILL_DEPS_DIR}/${package}/include"
    PATH_SUFFIXES ${ARG_SUFFIXES} VALIDATOR foothill_header_suffices NO_CMAKE_FIND_ROOT_PATH)
  find_path(${search})
  if(NOT ${include})
    foothill_fetch_from_conda(${package} "${ARG_CONDA}")
    find_path(${search})
  endif()
  if(NOT ${include})
    FetchContent_Declare(${package} URL "${ARG_URL}" URL_HASH SHA256=${ARG_SHA256} SOURCE_SUBDIR no-build)
    FetchContent_MakeAvailable(${package})
    set(${include} "${${package}_SOURCE_DIR}/${ARG_INCLUDE}" CACHE PATH "" FORCE)
  endif()
  add_library(foothill_${package} INTERFACE)
  target_include_directories(foothill_${package} SYSTEM INTERFACE "${${include}}")
endfunction()

macro(foothill_need_hwy)
  foothill_need_headers(hwy HEADER hwy/base.h WITH HWY_HEADER_ONLY CONDA "libhwy=1.4"
    URL https://github.com/google/highway/archive/refs/tags/1.4.0.tar.gz INCLUDE .
    SHA256 e72241ac9524bb653ae52ced768b508045d4438726a303f10181a38f764a453c)
endmacro()

macro(foothill_need_dlpack)
  foothill_need_headers(dlpack HEADER dlpack/dlpack.h WITH DLPackExchangeAPI CONDA "dlpack=1.3"
    URL https://github.com/dmlc/dlpack/archive/v1.3.tar.gz INCLUDE include
    SHA256 f3d567f885f6c142183afc91a58873b31d0e0b36faa2e45c232b98c74596404f)
endmacro()

# The release's headers are the same for every platform.
macro(foothill_need_onnxruntime)
  foothill_need_headers(onnxruntime_headers HEADER onnxruntime_cxx_api.h WITH ParallelFor
    SUFFIXES onnxruntime onnxruntime/core/session CONDA "onnxruntime-cpp=1.24.2=*_cpu"
    URL https://github.com/microsoft/onnxruntime/releases/download/v1.24.2/onnxruntime-linux-x64-1.24.2.tgz
    SHA256 43725474ba5663642e17684717946693850e2005efbd724ac72da278fead25e6 INCLUDE include)
endmacro()

set(foothill_googletest_release
  URL https://github.com/google/googletest/archive/refs/tags/v1.17.0.tar.gz
  URL_HASH SHA256=65fab701d9829d38cb77c14acdc431d2108bfdbf8979e40eb8ae567edf10b27c)
