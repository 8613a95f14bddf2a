promptherd_tests(cli_tests
  SOURCES doctor_test.cpp init_test.cpp results_test.cpp show_test.cpp syntax_test.cpp
  LIBRARIES command_line server_schedulers)
