find_package(httplib REQUIRED)

promptherd_tests(models_tests
  SOURCES cache_test.cpp file_choice_test.cpp pipeline_choice_test.cpp mock_hub.cpp refusal_test.cpp settings_test.cpp transfer_test.cpp
  LIBRARIES server_models common_system httplib::httplib anl) # Before glibc 2.34, getaddrinfo_a is in libanl.
