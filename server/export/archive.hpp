// Archives that are written as they are sent.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <string>

#include "server/export/source.hpp"

namespace promptherd {

struct Member {
  std::string name;
  std::optional<std::int64_t> size;  // Only a zip takes a member without one, and it compresses only those.
  Stream content;
};

// Gives a few members at a time, and then none. It is asked again once those have been packed.
using Members = std::function<std::deque<Member>()>;

Member text_member(std::string name, std::string text);

// The file is opened when its turn comes. One that does not match its checksum makes the stream throw.
Member file_member(std::string name, const ExportSource& source, const StoredFile& file);

Stream pack_tar(Members members);

// A zip of the member `listing`, which has what `describe` appends for each result, and of the files that are `wanted`
// of just the results that were listed with files. All names start with `folder`. It keeps some 100 bytes for each
// file until the end, where the format wants a directory of them.
Stream pack_listed_files(const ExportSource& source, const std::string& folder, const std::string& listing,
                         std::function<void(const Json& result, std::string& out)> describe,
                         bool (*wanted)(const std::string& name));

}  // namespace promptherd
