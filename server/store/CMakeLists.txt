find_package(SQLite3 3.37 REQUIRED)

promptherd_library(server_store
  SOURCES afs_acl.cpp database.cpp file_system.cpp home_lock.cpp migrate.cpp result_files.cpp set_aside.cpp store.cpp
  PUBLIC common_system common_wire
  PRIVATE ${SQLite3_LIBRARIES})
promptherd_embed(server_store migrations "${PROJECT_SOURCE_DIR}/migrations/*.sql")
target_include_directories(server_store SYSTEM PRIVATE ${SQLite3_INCLUDE_DIRS})
