# Stand-ins for NVIDIA's libraries, under names that nothing finds by accident.
function(anymat_add_fake name source)
  add_library(${name} MODULE fakes/${source})
  set_target_properties(${name} PROPERTIES PREFIX "")
  target_link_libraries(${name} PRIVATE anymat_internal)
  target_compile_definitions(${name} PRIVATE ${ARGN})
endfunction()

anymat_add_fake(fake_driver driver.cpp)
anymat_add_fake(fake_cuda12 libraries.cpp FAKE_MAJOR=12)
anymat_add_fake(fake_cuda13 libraries.cpp FAKE_MAJOR=13)

add_executable(gpu_steps ${engine_objects} gpu_steps.cpp)
target_link_libraries(gpu_steps PRIVATE anymat_internal)
