# One set of tests, linked twice: with the real back end, and with its source on the emulator.
include(GoogleTest)

add_library(foothill_cuda_tests OBJECT gpu.cc runtime_test.cc same_bits_test.cc)
foothill_configure(foothill_cuda_tests)
target_compile_options(foothill_cuda_tests PRIVATE -O1)
target_include_directories(foothill_cuda_tests SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(foothill_cuda_tests PUBLIC foothill_samples GTest::gtest_main)

add_executable(foothill_gpu_tests)
target_link_libraries(foothill_gpu_tests PRIVATE
  foothill_cuda_tests foothill_samples foothill_static CUDA::cudart_static)
gtest_discover_tests(foothill_gpu_tests TEST_PREFIX Device. DISCOVERY_MODE PRE_TEST)

add_subdirectory(emulator)

add_executable(foothill_emulated_tests emulator_test.cu ${cuda_kernels} ${cuda_runtime} ${common_objects})
set_source_files_properties(emulator_test.cu ${cuda_kernels} PROPERTIES LANGUAGE CXX)
foothill_configure(foothill_emulated_tests)
target_compile_definitions(foothill_emulated_tests PRIVATE FOOTHILL_TARGET=cuda)
# A GPU faults on an access that is not aligned, and kernels read any memory as vectors.
target_compile_options(foothill_emulated_tests PRIVATE -O2 -Wno-unknown-pragmas
  -fsanitize=alignment -fsanitize-undefined-trap-on-error -fno-strict-aliasing
  -include "${CMAKE_CURRENT_SOURCE_DIR}/emulator/builtins.h")
target_link_libraries(foothill_emulated_tests PRIVATE
  foothill_cuda_tests foothill_samples foothill_emulator Threads::Threads ${CMAKE_DL_LIBS})
gtest_discover_tests(foothill_emulated_tests TEST_PREFIX Emulated. DISCOVERY_MODE PRE_TEST)
