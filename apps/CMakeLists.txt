file(GLOB command_sources CONFIGURE_DEPENDS anymat/*.cpp)
add_executable(anymat_command ${command_sources})
set_target_properties(anymat_command PROPERTIES OUTPUT_NAME anymat)
target_link_libraries(anymat_command PRIVATE anymat CLI11::CLI11 nlohmann_json::nlohmann_json fmt::fmt-header-only)
target_compile_definitions(anymat_command PRIVATE ANYMAT_VERSION="${PROJECT_VERSION}")
# The command only parses and forwards; light optimisation halves its build.
target_compile_options(anymat_command PRIVATE $<$<NOT:$<CXX_COMPILER_ID:MSVC>>:-O1>)
