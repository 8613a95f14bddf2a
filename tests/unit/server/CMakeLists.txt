find_package(rapidcheck REQUIRED)
promptherd_tests(server_tests
  SOURCES afs_acl_test.cpp config_test.cpp fleet_test.cpp gridengine_test.cpp htcondor_test.cpp intake_test.cpp
          connection_limit_test.cpp dashboard_test.cpp metrics_test.cpp openapi_test.cpp pbs_test.cpp prefix_test.cpp
          pool_faults_test.cpp properties_test.cpp rules_test.cpp sharing_test.cpp slurm_test.cpp store_test.cpp
          wall_time_test.cpp
  LIBRARIES server_dashboard server_export server_fleet server_http server_intake server_metrics server_openapi
            server_submission rapidcheck)
