#pragma once

#include <string>

#include "cli/campaigns/campaign.hpp"
#include "cli/link/connection.hpp"
#include "cli/results/out_folder.hpp"

namespace promptherd::cli {

// Claims `folder`, and unpacks the campaign's image folder there. metadata.jsonl is replaced last.
void export_image_folder(Connection& connection, const Campaign& campaign, const OutFolder& folder,
                         const std::string& state);

}  // namespace promptherd::cli
