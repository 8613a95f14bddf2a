// The GPUs that the stand-in libraries show: the JSON file named in $STAND_IN_GPUS, which __init__.py writes.
#pragma once

#include <memory>

#include <nlohmann/json.hpp>

namespace stand_in {

using World = nlohmann::json;

// As the file is now.
std::shared_ptr<const World> current_world();

// The status with which `owner`, the world or a device, makes that function fail, or 0. It may also make it hang.
int trouble_of(const World& owner, const char* function);

}  // namespace stand_in
