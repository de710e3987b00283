include(GoogleTest)

# Each operator's examples and samples, which the suites here and in tests/cuda find by its name.
file(GLOB operator_tests CONFIGURE_DEPENDS ops/*_test.cc)
add_library(foothill_samples OBJECT operator_tests.cc samples.cc ${operator_tests})
foothill_configure(foothill_samples)
set_target_properties(foothill_samples PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(foothill_samples PRIVATE -O1)
target_include_directories(foothill_samples PUBLIC .)
target_link_libraries(foothill_samples PUBLIC GTest::gtest)

foothill_cpu_kernels(foothill_probes probes cpu_numerics.cc)
add_executable(foothill_tests ${probes}
  api_test.cc arbitrary_call.cc arithmetic_test.cc bounds_test.cc definitions_test.cc
  exit_test.cc gemm_test.cc numerics_test.cc radix_test.cc same_bits_test.cc threads_test.cc)
foothill_configure(foothill_tests)
target_compile_options(foothill_tests PRIVATE -O1)
target_compile_definitions(foothill_tests PRIVATE FOOTHILL_TARGET=portable)
target_link_libraries(foothill_tests PRIVATE foothill_static foothill_samples GTest::gtest_main)
gtest_discover_tests(foothill_tests DISCOVERY_MODE PRE_TEST)

# The pool alone, which is quick to build again with ThreadSanitizer.
add_executable(foothill_pool_tests EXCLUDE_FROM_ALL
  threads_test.cc ../../src/core/text.cc ../../src/core/thread_pool.cc
  ../../src/core/usable_cpus.cc)
foothill_configure(foothill_pool_tests)
target_link_libraries(foothill_pool_tests PRIVATE GTest::gtest_main Threads::Threads)

# Built by `make fuzz`. Elsewhere it only tells the compilation database of its source.
add_executable(foothill_fuzzer EXCLUDE_FROM_ALL arbitrary_call.cc fuzzer.cc)
foothill_configure(foothill_fuzzer)
target_link_options(foothill_fuzzer PRIVATE -fsanitize=fuzzer)
target_link_libraries(foothill_fuzzer PRIVATE foothill_static foothill_samples)

add_executable(foothill_cpu_only_tests without_cuda_test.cc ${cpu_only_objects})
foothill_configure(foothill_cpu_only_tests)
target_link_libraries(foothill_cpu_only_tests PRIVATE GTest::gtest_main Threads::Threads)
gtest_discover_tests(foothill_cpu_only_tests DISCOVERY_MODE PRE_TEST)

add_executable(foothill_shared_tests shared_library_test.cc)
foothill_configure(foothill_shared_tests)
target_link_libraries(foothill_shared_tests PRIVATE foothill_shared GTest::gtest_main)
gtest_discover_tests(foothill_shared_tests DISCOVERY_MODE PRE_TEST)
add_test(NAME SharedLibrary.ExportsOnlyThePublicHeaders
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/check_exports.sh" $<TARGET_FILE:foothill_shared>
    "${PROJECT_SOURCE_DIR}/include" ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

# Installs the library, then builds and runs the example against the installed tree.
if(NOT CMAKE_CROSSCOMPILING)
  set(prefix "${CMAKE_CURRENT_BINARY_DIR}/prefix")
  add_test(NAME Package.Installs
    COMMAND "${CMAKE_COMMAND}" --install "${PROJECT_BINARY_DIR}" --component Unspecified
      --prefix "${prefix}")
  add_test(NAME Package.BuildsTheExample
    COMMAND "${CMAKE_CTEST_COMMAND}"
      --build-and-test "${PROJECT_SOURCE_DIR}/examples/cpp" "${CMAKE_CURRENT_BINARY_DIR}/example"
      --build-generator "${CMAKE_GENERATOR}" --build-makeprogram "${CMAKE_MAKE_PROGRAM}"
      --build-options "-DCMAKE_PREFIX_PATH=${prefix}" "-DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}"
        "-DCMAKE_CXX_FLAGS=${CMAKE_CXX_FLAGS}"
      --test-command gated_layer)
  if(FOOTHILL_ONNXRUNTIME)
    add_test(NAME Package.HasTheOnnxRuntimeLibrary
      COMMAND "${CMAKE_NM}" -D --defined-only "${prefix}/${CMAKE_INSTALL_LIBDIR}/libfoothill_onnxruntime.so")
    set_tests_properties(Package.HasTheOnnxRuntimeLibrary PROPERTIES FIXTURES_REQUIRED installed
      PASS_REGULAR_EXPRESSION "^[0-9a-f]+ T RegisterCustomOps\n$")
  endif()
  set_tests_properties(Package.Installs PROPERTIES FIXTURES_SETUP installed)
  set_tests_properties(Package.BuildsTheExample PROPERTIES FIXTURES_REQUIRED installed
    PASS_REGULAR_EXPRESSION "y = .-127, 3., scale = 0.472441.*swiglu_mode must be 0 or 1")
endif()

# Only so that the compilation database, and with it clang-tidy, knows the example.
add_library(foothill_example OBJECT EXCLUDE_FROM_ALL ../../examples/cpp/gated_layer.cc)
foothill_configure(foothill_example)
