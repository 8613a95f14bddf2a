// Where the server's paths are, in a job whose files have travelled with it.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/files.hpp"
#include "common/wire/worker_protocol.hpp"

namespace promptherd::worker {

class MovedPaths {
 public:
  // `moved` is the ticket's, and `start` is the absolute path of the folder where the job started.
  MovedPaths(const std::map<std::string, std::string>& moved, const fs::path& start);

  // A path at or below one that has moved follows the longest such. Any other stays as it is.
  std::string path(const std::string& on_server) const;

  // The same for each path that starts a word of a shell command, or follows '=' or ':' in one, quoted or not.
  std::string command(std::string_view text) const;

  // The same for the folder, the paths, the command, and the members of the config that are paths.
  wire::EngineSpec spec(wire::EngineSpec on_server) const;

 private:
  struct Move {
    std::string from;
    std::string to;
  };

  std::vector<Move> moves_;  // Longest first.
};

}  // namespace promptherd::worker
