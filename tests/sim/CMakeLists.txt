promptherd_tests(simulation_tests
  SOURCES invariants.cpp sim_worker.cpp simulation.cpp simulation_test.cpp
  LIBRARIES server_fleet worker_agent)
