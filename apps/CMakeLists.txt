file(GLOB command_sources CONFIGURE_DEPENDS anymat/*.cpp)
add_executable(anymat_command ${command_sources})
set_target_properties(anymat_command PROPERTIES OUTPUT_NAME anymat)
target_link_libraries(anymat_command PRIVATE anymat CLI11::CLI11 nlohmann_json::nlohmann_json fmt::fmt-header-only)
