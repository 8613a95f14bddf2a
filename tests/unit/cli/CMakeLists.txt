promptherd_tests(cli_tests
  SOURCES results_test.cpp show_test.cpp syntax_test.cpp
  LIBRARIES server_cli)
