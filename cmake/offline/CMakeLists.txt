# Copies the C++ dependencies, as source, into DESTINATION. That folder then serves as
# FOOTHILL_DEPS_DIR on a machine without a network.
cmake_minimum_required(VERSION 3.25)
project(foothill_offline LANGUAGES NONE)

include(../finding.cmake)

foothill_need_hwy()
file(COPY "${FOOTHILL_HWY_INCLUDE_DIR}/hwy" DESTINATION "${DESTINATION}/hwy/include")

foothill_need_dlpack()
file(COPY "${FOOTHILL_DLPACK_INCLUDE_DIR}/dlpack" DESTINATION "${DESTINATION}/dlpack/include")

set(googletest_SOURCE_DIR /usr/src/googletest)  # where Debian's package has it
if(NOT EXISTS "${googletest_SOURCE_DIR}")
  FetchContent_Declare(googletest ${foothill_googletest_release} SOURCE_SUBDIR no-build)
  FetchContent_MakeAvailable(googletest)
endif()
file(COPY "${googletest_SOURCE_DIR}/" DESTINATION "${DESTINATION}/googletest")
