find_package(Boost 1.81 CONFIG REQUIRED)
find_package(CLI11 REQUIRED)
find_package(LibArchive REQUIRED)
find_package(OpenSSL 3 REQUIRED)

promptherd_library(command_line
  SOURCES
    program.cpp
    campaigns/campaign.cpp campaigns/failures.cpp campaigns/follow.cpp campaigns/hooks.cpp campaigns/lookup.cpp
    campaigns/data_folder.cpp
    campaigns/config_file.cpp campaigns/dry_run.cpp campaigns/forecast.cpp campaigns/prompt_file.cpp campaigns/flags.cpp campaigns/submission.cpp
    commands/backup.cpp commands/cancel.cpp commands/delete.cpp commands/doctor.cpp commands/export.cpp
    commands/init.cpp commands/jobs.cpp commands/list.cpp commands/logs.cpp commands/pause.cpp commands/pull.cpp
    commands/resume.cpp commands/retry.cpp commands/run.cpp commands/serve.cpp commands/status.cpp commands/stop.cpp
    commands/submit.cpp commands/token.cpp commands/watch.cpp commands/dashboard.cpp commands/forward.cpp
    commands/compare.cpp commands/report.cpp commands/completion.cpp completion/offer.cpp completion/place.cpp
    doctor/checks.cpp doctor/engine_trial.cpp doctor/home.cpp doctor/stages.cpp doctor/node.cpp doctor/probe.cpp
    init/draft.cpp init/pool_file.cpp init/sites.cpp
    link/api.cpp link/connection.cpp link/home_server.cpp link/interrupts.cpp link/model_wait.cpp link/relay.cpp
    results/claim.cpp results/cut_prompts.cpp results/exporter.cpp results/fingerprint.cpp results/out_endings.cpp
    results/out_folder.cpp
    results/finished_rows.cpp results/start.cpp results/image_folder.cpp
    show/invitation.cpp show/output.cpp show/progress.cpp show/table.cpp show/usage.cpp show/version.cpp
    syntax/command_spec.cpp syntax/help.cpp syntax/parser.cpp
  PUBLIC common_client common_system common_wire server_options server_survey
  PRIVATE common_toml Boost::headers CLI11::CLI11 LibArchive::LibArchive OpenSSL::SSL)
promptherd_embed(command_line sites "${PROJECT_SOURCE_DIR}/deploy/sites/*.toml" NAMED)
promptherd_embed(command_line probe doctor/probe.sh)
promptherd_embed(command_line completion_scripts completion/*.script NAMED)

# The format is the number of the last migration. The command line may not ask the store, which it does not link.
file(GLOB migrations CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/migrations/*.sql")
list(GET migrations -1 last_migration)
string(REGEX REPLACE ".*/0*([0-9]+)_[^/]*$" "\\1" format "${last_migration}")
set_source_files_properties(show/version.cpp PROPERTIES COMPILE_DEFINITIONS PROMPTHERD_DATABASE_FORMAT=${format})

promptherd_program(promptherd main.cpp command_line server_serve)

# Asio and CLI11 are slow to compile, and an edit elsewhere should not wait for them.
set_source_files_properties(link/relay.cpp syntax/parser.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
