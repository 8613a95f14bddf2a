add_subdirectory(models)
