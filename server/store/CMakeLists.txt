find_package(SQLite3 3.37 REQUIRED)

# Embeds the numbered SQL files, in order.
file(GLOB migration_files CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/migrations/*.sql")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${migration_files})
set(migrations "")
foreach(file IN LISTS migration_files)
  file(READ "${file}" sql)
  string(APPEND migrations "R\"sql(${sql})sql\",\n")
endforeach()
file(CONFIGURE OUTPUT migrations.inc CONTENT "@migrations@" @ONLY)

promptherd_library(server_store
  SOURCES database.cpp home_lock.cpp migrate.cpp result_files.cpp store.cpp
  PUBLIC common_system common_wire
  PRIVATE ${SQLite3_LIBRARIES})
target_include_directories(server_store PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_include_directories(server_store SYSTEM PRIVATE ${SQLite3_INCLUDE_DIRS})
