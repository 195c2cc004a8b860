# Built as a user's project is, through the SDK's CMake packages.
cmake_minimum_required(VERSION 3.16)
project(poplar_tests CXX)
find_package(poplar 3.0 REQUIRED)
find_package(poplibs REQUIRED)

set(CMAKE_CXX_STANDARD 14)
set(CMAKE_NO_SYSTEM_FROM_IMPORTED ON)
add_executable(poplar_tests harness.cpp graph.cpp host.cpp libraries.cpp misuse.cpp)
target_compile_options(poplar_tests PRIVATE -Wall -Wextra -Werror)
target_link_libraries(poplar_tests poplin popnn poprand gcl pvti popfloat)

add_custom_command(OUTPUT codelets.gp
  COMMAND popc_bin -O2 --target=ipu2 "${CMAKE_CURRENT_SOURCE_DIR}/codelets.cpp" -o codelets.gp
  DEPENDS codelets.cpp VERBATIM)
add_custom_target(codelets ALL DEPENDS codelets.gp)
