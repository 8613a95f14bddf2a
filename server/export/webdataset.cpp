// A tar in which neighbours whose names agree up to the first dot are one sample. The rest of a name is its field.
#include <deque>
#include <set>

#include <fmt/format.h>

#include "common/base/text.hpp"
#include "server/export/archive.hpp"
#include "server/export/formats.hpp"

namespace promptherd {
namespace {

// Readers choose a decoder by the ending, and refuse a sample that has a field twice, in whatever case.
std::string claim_field(const std::string& file_name, std::set<std::string>& taken) {
  std::string ending = lower_case(file_name.substr(file_name.rfind('.') + 1));
  if (ending.empty() || ending.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789") != std::string::npos)
    ending = "bin";
  std::string field = ending;
  for (int n = 1; !taken.insert(field).second; ++n) field = fmt::format("{}.{}", n, ending);
  return field;
}

std::deque<Member> sample_of(const ExportSource& source, Json result) {
  const std::string key = fmt::format("{:08}.", result.at("index").get<std::int64_t>());
  std::deque<Member> members = {text_member(key + "txt", result.at("prompt"))};
  if (const Json* text = find_member(result, "text")) members.push_back(text_member(key + "text", *text));
  std::set<std::string> taken = {"json", "text", "txt"};
  Json fields = Json::array();
  for (const StoredFile& file : files_of(source, result)) {
    const std::string field = claim_field(file.name, taken);
    fields.push_back(field);
    members.push_back(file_member(key + field, source, file));
  }
  result["fields"] = std::move(fields);
  members.push_front(text_member(key + "json", dump_json(result)));
  return members;
}

}  // namespace

Stream export_webdataset(const ExportSource& source) {
  ExportSource chosen = source;
  if (chosen.state.empty()) chosen.state = "done";
  return pack_tar([chosen, cursor = ResultCursor(chosen)]() mutable {
    Json result = cursor.next();
    return result.is_null() ? std::deque<Member>() : sample_of(chosen, std::move(result));
  });
}

}  // namespace promptherd
