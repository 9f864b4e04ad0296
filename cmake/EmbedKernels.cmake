# Turns the kernels (*.cu, *.cuh) and the headers they share with the CPU (*_shared.h) into one
# source file that defines embedded_files(). The build runs this same file as a script.
function(anymat_embed_kernels output_variable)
  set(root ${PROJECT_SOURCE_DIR}/src)
  set(output ${PROJECT_BINARY_DIR}/generated/embedded_files.cpp)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${root}/*.cu ${root}/*.cuh ${root}/*_shared.h)
  list(APPEND files ${PROJECT_SOURCE_DIR}/include/anymat/dtype.h ${PROJECT_SOURCE_DIR}/include/anymat/op_table.h)
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} "-DROOT=${PROJECT_SOURCE_DIR}" "-DFILES=${files}" "-DOUTPUT=${output}"
            -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    DEPENDS ${files} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    COMMENT "Embedding kernels"
    VERBATIM)
  set(${output_variable} ${output} PARENT_SCOPE)
endfunction()

if(CMAKE_SCRIPT_MODE_FILE)
  set(index 0)
  foreach(file IN LISTS FILES)
    file(RELATIVE_PATH name ${ROOT} ${file})
    string(REGEX MATCH "/(.*)" name ${name})  # Without src or include.
    set(name ${CMAKE_MATCH_1})
    # Characters, not a string literal: MSVC limits a literal's length.
    file(READ ${file} bytes HEX)
    string(REGEX REPLACE "(..)" "'\\\\x\\1'," bytes "${bytes}")
    string(APPEND texts "static const char text${index}[] = {${bytes}0};\n")
    string(APPEND rows "      {\"${name}\", text${index}},\n")
    math(EXPR index "${index} + 1")
  endforeach()
  file(WRITE ${OUTPUT} "#include \"runtime/cuda/embedded_files.h\"
${texts}
std::span<const anymat::cuda::EmbeddedFile> anymat::cuda::embedded_files() {
  static const EmbeddedFile files[] = {
${rows}  };
  return files;
}
")
endif()
