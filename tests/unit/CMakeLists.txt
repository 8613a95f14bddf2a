find_package(GTest REQUIRED)

add_library(test_support STATIC support.cpp)
target_link_libraries(test_support PUBLIC common_base GTest::gmock GTest::gtest)
target_precompile_headers(test_support PRIVATE ../../common/base/precompiled.hpp <gmock/gmock.h> <gtest/gtest.h>)

# promptherd_tests(NAME SOURCES ... LIBRARIES ...): a GoogleTest program in build/tests/.
function(promptherd_tests name)
  cmake_parse_arguments(arg "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE test_support GTest::gtest_main ${arg_LIBRARIES})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
  if(NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
    target_precompile_headers(${name} REUSE_FROM test_support)
  endif()
  add_test(NAME ${name} COMMAND ${name})
endfunction()

add_compile_options(-O0) # Optimising tests costs more time than it saves.
target_compile_options(test_support PRIVATE -O0)

if(PROMPTHERD_SERVER)
  promptherd_tests(common_tests
    SOURCES common/base_test.cpp common/process_test.cpp
    LIBRARIES common_system)
  add_subdirectory(cli)
  add_subdirectory(models)
  add_subdirectory(server)
endif()
if(PROMPTHERD_WORKER)
  add_subdirectory(worker)
  add_subdirectory(../stand_ins/gpus gpus)
endif()
if(PROMPTHERD_SERVER AND PROMPTHERD_WORKER)
  add_subdirectory(../sim sim)
  add_subdirectory(../stand_ins/afs afs)
endif()
if(PROMPTHERD_ENGINE)
  add_subdirectory(engine)
endif()
