# find_package(poplar): the libraries, under their bare names, and popc as popc_bin.
get_filename_component(POPLAR_PREFIX "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
set(POPLAR_INCLUDE_DIRS "${POPLAR_PREFIX}/include")

# All of them are one file, so each brings the others with it.
foreach(library poplar poputil popops poplin popnn poprand popfloat pvti gcl gcl_ct)
  if(NOT TARGET ${library})
    add_library(${library} SHARED IMPORTED)
    set_target_properties(${library} PROPERTIES
      IMPORTED_LOCATION "${POPLAR_PREFIX}/lib/libpoplar.so"
      IMPORTED_SONAME libpoplar.so
      INTERFACE_INCLUDE_DIRECTORIES "${POPLAR_INCLUDE_DIRS}")
  endif()
endforeach()

if(NOT TARGET popc_bin)
  add_executable(popc_bin IMPORTED)
  set_target_properties(popc_bin PROPERTIES IMPORTED_LOCATION "${POPLAR_PREFIX}/bin/popc")
endif()
