# Nodes run on the CPU provider, so the library is linked without the CUDA kernels.
add_library(foothill_onnxruntime MODULE
  attributes.cc kernel.cc library.cc packed_weights.cc types.cc ${cpu_only_objects})
foothill_configure(foothill_onnxruntime)
target_compile_definitions(foothill_onnxruntime PRIVATE ORT_API_MANUAL_INIT)
target_link_libraries(foothill_onnxruntime PRIVATE foothill_onnxruntime_headers Threads::Threads)
foothill_export_only(foothill_onnxruntime exports.map)

if(FOOTHILL_PYTHON)
  install(TARGETS foothill_onnxruntime LIBRARY DESTINATION foothill COMPONENT python)
endif()
if(FOOTHILL_TESTS OR NOT FOOTHILL_PYTHON)
  add_library(foothill::onnxruntime ALIAS foothill_onnxruntime)
  set_target_properties(foothill_onnxruntime PROPERTIES EXPORT_NAME onnxruntime)
  install(TARGETS foothill_onnxruntime EXPORT foothill LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()
