promptherd_tests(worker_tests
  SOURCES containers_test.cpp conversation_test.cpp engine_messages_test.cpp in_flight_test.cpp grant_test.cpp
          limits_test.cpp metering_test.cpp moved_paths_test.cpp outbox_test.cpp reply_files_test.cpp scratch_test.cpp
          work_queue_test.cpp
  LIBRARIES worker_agent)

# These run the real program against a scripted server, for the faults that the real one does not show on demand.
find_package(httplib REQUIRED)
promptherd_tests(worker_program_tests
  SOURCES mock_server.cpp program_test.cpp
  LIBRARIES common_system common_wire httplib::httplib anl)
add_dependencies(worker_program_tests promptherd-worker)
