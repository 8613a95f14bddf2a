add_subdirectory(config)
add_subdirectory(models)
add_subdirectory(store)
add_subdirectory(cli)
