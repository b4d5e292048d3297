# A stand-in for RCCL beside that for ROCm, over MPICH. See docs/distributed.md.

find_package(PkgConfig QUIET)
pkg_check_modules(mpich QUIET IMPORTED_TARGET mpich)
if(mpich_FOUND)
  add_library(rccl_stand_in MODULE stand_in.cpp)
  set_target_properties(rccl_stand_in PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}
                                                 CXX_VISIBILITY_PRESET default)
  target_link_libraries(rccl_stand_in PRIVATE PkgConfig::mpich ${CMAKE_DL_LIBS})
endif()
