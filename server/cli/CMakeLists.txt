find_package(CLI11 REQUIRED)

promptherd_library(server_cli
  SOURCES
    program.cpp
    campaigns/campaign.cpp campaigns/failures.cpp campaigns/follow.cpp campaigns/lookup.cpp
    campaigns/prompt_file.cpp campaigns/submission.cpp
    commands/cancel.cpp commands/delete.cpp commands/export.cpp commands/jobs.cpp commands/list.cpp
    commands/logs.cpp commands/pause.cpp commands/pull.cpp commands/resume.cpp commands/retry.cpp commands/run.cpp
    commands/serve.cpp commands/status.cpp commands/stop.cpp commands/submit.cpp commands/watch.cpp
    link/api.cpp link/connection.cpp link/home_server.cpp link/interrupts.cpp link/model_wait.cpp
    results/claim.cpp results/exporter.cpp results/fingerprint.cpp results/out_folder.cpp
    show/output.cpp show/progress.cpp show/table.cpp
    syntax/command_spec.cpp syntax/help.cpp syntax/parser.cpp
  PUBLIC common_client common_system common_wire
  PRIVATE CLI11::CLI11)

promptherd_program(promptherd main.cpp server_cli server_serve)
