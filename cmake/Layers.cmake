# Enforces the direction of dependencies. Every source sees the whole tree on its include path, so before anything is
# compiled CheckIncludes.cmake compares the #include lines with what each target links.

# Sets VARIABLE to the targets that FOLDER and the folders below it declare.
function(promptherd_targets_in variable folder)
  get_directory_property(targets DIRECTORY "${folder}" BUILDSYSTEM_TARGETS)
  get_directory_property(children DIRECTORY "${folder}" SUBDIRECTORIES)
  foreach(child IN LISTS children)
    promptherd_targets_in(below "${child}")
    list(APPEND targets ${below})
  endforeach()
  set(${variable} ${targets} PARENT_SCOPE)
endfunction()

# Sets VARIABLE to those of OURS whose headers TARGET may include: itself, what it links, and what those make PUBLIC.
function(promptherd_visible_targets variable target ours)
  set(visible ${target})
  get_property(waiting TARGET ${target} PROPERTY LINK_LIBRARIES)
  get_property(passed_on TARGET ${target} PROPERTY INTERFACE_LINK_LIBRARIES)
  list(APPEND waiting ${passed_on})
  while(waiting)
    list(POP_FRONT waiting next)
    if(next IN_LIST ours AND NOT next IN_LIST visible)
      list(APPEND visible ${next})
      get_property(passed_on TARGET ${next} PROPERTY INTERFACE_LINK_LIBRARIES)
      list(APPEND waiting ${passed_on})
    endif()
  endwhile()
  set(${variable} ${visible} PARENT_SCOPE)
endfunction()

# Covers the targets that are declared so far.
function(promptherd_enforce_layers)
  promptherd_targets_in(targets "${PROJECT_SOURCE_DIR}")
  set(layers "set(targets ${targets})\n")
  foreach(target IN LISTS targets)
    get_property(folder TARGET ${target} PROPERTY SOURCE_DIR)
    get_property(given TARGET ${target} PROPERTY SOURCES)
    set(sources "")
    foreach(source IN LISTS given)
      cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY "${folder}" NORMALIZE)
      cmake_path(IS_PREFIX CMAKE_BINARY_DIR "${source}" is_generated)
      if(NOT is_generated)
        cmake_path(RELATIVE_PATH source BASE_DIRECTORY "${PROJECT_SOURCE_DIR}")
        list(APPEND sources "${source}")
      endif()
    endforeach()
    promptherd_visible_targets(visible ${target} "${targets}")
    string(APPEND layers "set(sources_of_${target} \"${sources}\")\nset(visible_to_${target} ${visible})\n")
  endforeach()
  set(stem "${PROJECT_BINARY_DIR}/layers")
  file(CONFIGURE OUTPUT "${stem}.cmake" CONTENT "@layers@" @ONLY)

  set(script "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/CheckIncludes.cmake")
  add_custom_command(OUTPUT "${stem}.checked"
    COMMAND "${CMAKE_COMMAND}" "-Droot=${PROJECT_SOURCE_DIR}" "-Dstem=${stem}" -P "${script}"
    DEPENDS "${stem}.cmake" "${script}"
    DEPFILE "${stem}.d"
    COMMENT "Checking the direction of includes"
    VERBATIM)
  add_custom_target(check_includes DEPENDS "${stem}.checked")
  add_dependencies(common_base check_includes) # Everything links common_base.
endfunction()
