find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(xsimd REQUIRED)
# Debian's package links xtl, which it does not install and anymat does not use.
set_target_properties(xsimd PROPERTIES INTERFACE_LINK_LIBRARIES "")
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

add_library(anymat_dependencies INTERFACE)
target_link_libraries(anymat_dependencies INTERFACE
  fmt::fmt-header-only Eigen3::Eigen xsimd Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(anymat_dependencies SYSTEM INTERFACE ${XXHASH_INCLUDE_DIR})
