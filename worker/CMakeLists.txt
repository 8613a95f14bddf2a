if(PROMPTHERD_ENGINE)
  add_subdirectory(engine)
endif()
