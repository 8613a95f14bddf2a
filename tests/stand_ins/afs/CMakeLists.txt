# A stand-in for AFS's client, in build/tests/. __init__.py says how tests use it.
add_library(stand_in_afs SHARED client.cpp)
target_link_libraries(stand_in_afs PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(stand_in_afs PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
