nanobind_add_module(_native NOMINSIZE NOSTRIP NB_SUPPRESS_WARNINGS
  arguments.cc arrays.cc arrays_numpy.cc arrays_torch.cc describe.cc errors.cc module.cc)
foothill_configure(_native)
set_target_properties(nanobind-static PROPERTIES UNITY_BUILD ${FOOTHILL_UNITY} UNITY_BUILD_BATCH_SIZE 0)
target_link_libraries(_native PRIVATE foothill foothill_dlpack Python::NumPy)

# The extension exports its entry point alone, which also makes calls within it direct.
if(NOT APPLE)
  target_link_options(_native PRIVATE LINKER:--exclude-libs,ALL)
endif()

install(TARGETS _native LIBRARY DESTINATION foothill COMPONENT python)
install(FILES ${PROJECT_SOURCE_DIR}/python/foothill_autoload.pth DESTINATION . COMPONENT python)
