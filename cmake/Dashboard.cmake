# Builds web/ into a C++ source that holds its files.

option(PROMPTHERD_DASHBOARD "Build the dashboard into the server, which needs Node.js 22 and the npm registry" ON)

# promptherd_dashboard(VARIABLE): sets it to the source that defines page_files().
function(promptherd_dashboard variable)
  set(${variable} "${PROJECT_SOURCE_DIR}/server/dashboard/no_page_files.cpp" PARENT_SCOPE)
  if(NOT PROMPTHERD_DASHBOARD)
    return()
  endif()
  find_program(NODE_PROGRAM node)
  find_program(NPM_PROGRAM npm)
  if(NODE_PROGRAM AND NPM_PROGRAM)
    execute_process(COMMAND "${NODE_PROGRAM}" -p process.versions.node OUTPUT_VARIABLE version)
  endif()
  if(NOT version VERSION_GREATER_EQUAL 22.12)
    message(WARNING "Found no Node.js 22.12 or later with npm, so the server is built without its dashboard.")
    return()
  endif()

  set(web "${PROJECT_SOURCE_DIR}/web")
  set(source "${CMAKE_CURRENT_BINARY_DIR}/page_files.cpp")
  cmake_path(GET NODE_PROGRAM PARENT_PATH node_folder)
  file(GLOB_RECURSE inputs CONFIGURE_DEPENDS "${web}/src/*")
  add_custom_command(OUTPUT "${source}"
    COMMAND "${web}/embed" "${node_folder}" "${source}"
    DEPENDS ${inputs} "${web}/embed" "${web}/embed.ts" "${web}/index.html" "${web}/package-lock.json"
            "${web}/vite.config.ts"
    COMMENT "Building the dashboard"
    VERBATIM)
  set_source_files_properties("${source}" PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
  set(${variable} "${source}" PARENT_SCOPE)
endfunction()
