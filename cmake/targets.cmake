# Kernels are compiled once per instruction set. The compiler's flags stay those of the baseline:
# Highway's pragmas raise them for the target's namespace alone, so no inline function that other
# code shares can come out needing AVX.

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  set(FOOTHILL_TARGETS portable avx2 avx512)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  set(FOOTHILL_TARGETS portable neon)
else()
  message(FATAL_ERROR "Foothill runs on x86-64 and AArch64, not ${CMAKE_SYSTEM_PROCESSOR}")
endif()

# To shorten a test build, the portable kernels may take the place of those of avx2 or avx512.
if(FOOTHILL_SKIP_TARGET)
  list(REMOVE_ITEM FOOTHILL_TARGETS ${FOOTHILL_SKIP_TARGET})
  string(TOUPPER ${FOOTHILL_SKIP_TARGET} skipped)
  add_compile_definitions(FOOTHILL_${skipped}_KERNELS=portable)
endif()

set(FOOTHILL_portable FOOTHILL_TARGET_ISA=kPortable)
set(FOOTHILL_avx2 FOOTHILL_TARGET_ISA=kAvx2 FOOTHILL_HIGHWAY HWY_BASELINE_TARGETS=HWY_AVX2)
set(FOOTHILL_avx512 FOOTHILL_TARGET_ISA=kAvx512 FOOTHILL_HIGHWAY HWY_BASELINE_TARGETS=HWY_AVX3)
set(FOOTHILL_neon
  FOOTHILL_TARGET_ISA=kNeon FOOTHILL_HIGHWAY HWY_BASELINE_TARGETS=HWY_NEON_WITHOUT_AES)

# What all of Foothill's own code is compiled with.
function(foothill_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target} PRIVATE
    "${PROJECT_SOURCE_DIR}/include" "${PROJECT_SOURCE_DIR}/src")
  # The same bits everywhere: no multiply-add is fused unless the source says so.
  set(flags -ffp-contract=off -fno-fast-math -Wall -Wextra $<$<BOOL:${FOOTHILL_WERROR}>:-Werror>)
  # A short loop that straddles two cache lines can take twice as long.
  list(APPEND flags -falign-loops=32)
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${flags}>")
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_EXTENSIONS OFF
    UNITY_BUILD ${FOOTHILL_UNITY} UNITY_BUILD_BATCH_SIZE 20)
  # The library is made of object libraries, of which only what is marked FOOTHILL_API is visible.
  get_target_property(type ${target} TYPE)
  if(type STREQUAL OBJECT_LIBRARY)
    set_target_properties(${target} PROPERTIES
      CXX_VISIBILITY_PRESET hidden CUDA_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  endif()
endfunction()

# For a library that others load. It stays loaded, as its threads and objects may outlive a dlclose.
function(foothill_export_only target version_script)
  cmake_path(ABSOLUTE_PATH version_script)
  target_link_options(${target} PRIVATE
    "LINKER:--version-script=${version_script}" LINKER:-z,nodelete LINKER:--no-undefined)
  set_target_properties(${target} PROPERTIES LINK_DEPENDS "${version_script}")
endfunction()

# Links libfoothill, from the arguments of add_library.
function(foothill_library target)
  add_library(${target} ${ARGN})
  foothill_configure(${target})
  target_include_directories(${target} INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_libraries(${target} PRIVATE Threads::Threads)
  if(foothill_has_cuda)  # The static runtime opens the driver only when it is first called.
    set_target_properties(${target} PROPERTIES CUDA_RUNTIME_LIBRARY None)
    target_link_libraries(${target} PRIVATE CUDA::cudart_static ${CMAKE_DL_LIBS})
  endif()
  get_target_property(type ${target} TYPE)
  if(type STREQUAL SHARED_LIBRARY)
    foothill_export_only(${target} "${PROJECT_SOURCE_DIR}/src/api/exports.map")
    # Options structs gain members in minor releases, so each of those has an ABI of its own.
    set_target_properties(${target} PROPERTIES
      VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  endif()
endfunction()

# Compiles sources once for each instruction set, as NAME_ISA, and lists the objects in `result`.
function(foothill_cpu_kernels name result)
  foreach(isa IN LISTS FOOTHILL_TARGETS)
    add_library(${name}_${isa} OBJECT ${ARGN})
    foothill_configure(${name}_${isa})
    target_compile_definitions(${name}_${isa} PRIVATE FOOTHILL_TARGET=${isa} ${FOOTHILL_${isa}}
      HWY_COMPILE_ONLY_STATIC HWY_HEADER_ONLY HWY_DISABLE_PCLMUL_AES)
    # Otherwise GCC keeps structs of several vectors in memory.
    target_compile_options(${name}_${isa} PRIVATE
      $<$<CXX_COMPILER_ID:GNU>:--param=sra-max-scalarization-size-Ospeed=1024>)
    target_link_libraries(${name}_${isa} PRIVATE foothill_hwy)
    list(APPEND objects $<TARGET_OBJECTS:${name}_${isa}>)
  endforeach()
  set(${result} ${objects} PARENT_SCOPE)
endfunction()
