// The rows of a folder's results.jsonl that are done. The server may have lost them, so they are never given up for
// unfinished ones, and they can go back to it.
#pragma once

#include "cli/campaigns/campaign.hpp"
#include "cli/link/connection.hpp"
#include "cli/results/out_folder.hpp"

namespace promptherd::cli {

bool has_finished_rows(const OutFolder& folder);

// Writes the lines of `fresh`, an export, with the folder's finished rows in place of those that are unfinished or
// absent there. Only a row whose files are lost here too gives way to the failure that says so.
void merge_rows(const OutFolder& folder, const Marker& marker, const fs::path& fresh, PendingFile& merged);

// Before an update's results come: moves the rows of that earlier campaign, with their files, to its aside_folder.
// Where they have no files, results.jsonl stays until it is replaced. It can be repeated after an interruption.
void set_rows_aside(const OutFolder& folder, const std::string& campaign);

// Sends the server those that it lacks, unless their files are missing or were altered. Returns how many it took.
std::int64_t restore_rows(Connection& connection, const Campaign& campaign, const OutFolder& folder,
                          const Marker& marker);

}  // namespace promptherd::cli
