# Defines octet::octet (inference) and octet::toolkit, relative to this file.
if(TARGET octet::octet)
  return()
endif()
get_filename_component(_octet_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

add_library(octet::octet SHARED IMPORTED)
set_target_properties(octet::octet PROPERTIES
  IMPORTED_LOCATION "${_octet_prefix}/lib/liboctet.so.0"
  INTERFACE_INCLUDE_DIRECTORIES "${_octet_prefix}/include")
if(CMAKE_CXX_COMPILER_LOADED)
  set_property(TARGET octet::octet PROPERTY INTERFACE_COMPILE_FEATURES cxx_std_20)
endif()

add_library(octet::toolkit SHARED IMPORTED)
set_target_properties(octet::toolkit PROPERTIES
  IMPORTED_LOCATION "${_octet_prefix}/lib/liboctet_toolkit.so.0"
  INTERFACE_LINK_LIBRARIES octet::octet)
unset(_octet_prefix)
