#pragma once

#include <memory>
#include <string>

#include "cli/campaigns/campaign.hpp"
#include "cli/link/api.hpp"
#include "cli/results/out_folder.hpp"

namespace promptherd::cli {

// An empty `state` stands for all.
std::string export_target(const Campaign& campaign, const std::string& format, const std::string& state);

// Downloads into a hidden file in `folder`, and starts over if the server restarts.
std::unique_ptr<PendingFile> fetch(Connection& connection, const std::string& target, const fs::path& folder);

// Claims `folder`, brings the result files there, and then replaces results.jsonl and manifest.json atomically. Every
// file that it names is there, even if the campaign is running. Files that are already right are left alone, and
// finished rows are kept. A folder without a marker gets `fresh`. It writes results.parquet too if that is asked for,
// or if the folder has one from an earlier export.
void export_to_folder(Connection& connection, const Campaign& campaign, const OutFolder& folder, const Marker& fresh,
                      const std::string& state = "", bool adds_parquet = false);

// Writes the lines of results.jsonl to standard output, each whole and once, even if the server restarts.
void export_to_output(Connection& connection, const Campaign& campaign);

// Writes any export to standard output. What has been begun cannot be taken up again, so that throws.
void relay_to_output(Connection& connection, const std::string& target);

// Whether a result file's name stays in the folder and clear of our own files there.
bool is_safe_file_name(std::string_view name);

}  // namespace promptherd::cli
