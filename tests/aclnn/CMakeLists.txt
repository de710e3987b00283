include(GoogleTest)

set(headers "${PROJECT_SOURCE_DIR}/bindings/aclnn/include")
set(sanitize -fsanitize=address -fno-omit-frame-pointer)

# The layer is compiled again, so that AddressSanitizer sees inside it.
file(GLOB sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/bindings/aclnn/*.cc")
add_executable(foothill_aclnn_tests
  entries_test.cc executor_test.cc runtime_test.cc ${sources} ${cpu_only_objects})
foothill_configure(foothill_aclnn_tests)
target_compile_definitions(foothill_aclnn_tests PRIVATE FOOTHILL_TARGET=portable)
target_include_directories(foothill_aclnn_tests PRIVATE "${headers}")
target_compile_options(foothill_aclnn_tests PRIVATE -O0 ${sanitize})
target_link_options(foothill_aclnn_tests PRIVATE ${sanitize})
target_link_libraries(foothill_aclnn_tests PRIVATE GTest::gtest_main Threads::Threads)
gtest_discover_tests(foothill_aclnn_tests TEST_PREFIX Aclnn. DISCOVERY_MODE PRE_TEST)

set(prefix "${PROJECT_BINARY_DIR}/tests/cpp/prefix")
list(JOIN sanitize " " flags)
add_test(NAME Aclnn.ExamplesRunAgainstTheInstalledTree
  COMMAND "${CMAKE_CTEST_COMMAND}"
    --build-and-test "${PROJECT_SOURCE_DIR}/examples/aclnn" "${CMAKE_CURRENT_BINARY_DIR}/examples"
    --build-generator "${CMAKE_GENERATOR}" --build-makeprogram "${CMAKE_MAKE_PROGRAM}"
    --build-options "-DCMAKE_C_FLAGS=${flags}" "-DCMAKE_CXX_FLAGS=${flags}"
    --test-command "${CMAKE_CTEST_COMMAND}" --output-on-failure --no-tests=error)
add_test(NAME Aclnn.HeadersStandAloneAndTheirFunctionsAreExported
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/check_headers.sh" "${prefix}")
set_tests_properties(
  Aclnn.ExamplesRunAgainstTheInstalledTree Aclnn.HeadersStandAloneAndTheirFunctionsAreExported
  PROPERTIES FIXTURES_REQUIRED installed ENVIRONMENT "ASCEND_CUSTOM_PATH=${prefix}")

# Only so that the compilation database, and with it clang-tidy, knows the example.
add_library(foothill_aclnn_example OBJECT EXCLUDE_FROM_ALL ../../examples/aclnn/repeat_expm1.cc)
target_include_directories(foothill_aclnn_example PRIVATE "${headers}" "${headers}/aclnnop")
