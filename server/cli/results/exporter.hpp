#pragma once

#include "server/cli/campaigns/campaign.hpp"
#include "server/cli/link/api.hpp"
#include "server/cli/results/out_folder.hpp"

namespace promptherd::cli {

// Brings the result files into `folder`, then replaces results.jsonl atomically. Every file that it names is there,
// even if the campaign is running. Files that are already right are left alone.
void export_to_folder(Connection& connection, const Campaign& campaign, const OutFolder& folder);

// Writes the lines of results.jsonl to standard output, each whole and once, even if the server restarts.
void export_to_output(Connection& connection, const Campaign& campaign);

// Whether a result file's name stays in the folder and clear of our own files there.
bool is_safe_file_name(std::string_view name);

}  // namespace promptherd::cli
