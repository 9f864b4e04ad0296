if(NOT TARGET anymat_blas)
  return()
endif()

add_executable(blas_host host.cpp)
target_link_libraries(blas_host PRIVATE anymat_blas pthread)

add_library(faulty_gemm MODULE faulty_gemm.cpp)
set_target_properties(faulty_gemm PROPERTIES PREFIX "")
target_link_libraries(faulty_gemm PRIVATE anymat ${CMAKE_DL_LIBS})

add_library(slow_blas MODULE slow_blas.cpp)
set_target_properties(slow_blas PROPERTIES PREFIX "")
