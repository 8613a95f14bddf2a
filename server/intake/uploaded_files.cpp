#include "server/intake/uploaded_files.hpp"

#include "common/base/error.hpp"
#include "common/base/text.hpp"

namespace promptherd {

UploadedFiles::UploadedFiles(const PromptFile& table)
    : table_folder_(table.parts.empty() ? fs::path() : fs::path(table.parts.front().name).parent_path()) {
  for (const PromptFile& file : table.attachments)
    by_file_name_[fs::path(file.name).filename()].push_back({file.name, file.path});
}

const fs::path& UploadedFiles::find(const std::string& name) {
  const fs::path wanted = fs::path(replace_all(name, "\\", "/")).lexically_normal();
  const std::string beside_table = (table_folder_ / wanted).lexically_normal();
  const auto ends_in = [](const std::string& whole, const std::string& end) { return whole.ends_with('/' + end); };
  std::vector<Entry*> fitting;
  for (Entry& entry : by_file_name_[wanted.filename()]) {
    if (entry.name == beside_table) {
      fitting = {&entry};
      break;
    }
    if (entry.name == wanted.native() || ends_in(entry.name, wanted) || ends_in(wanted, entry.name))
      fitting.push_back(&entry);
  }
  if (fitting.empty())
    refuse("{} is not among the files that were uploaded with the prompts. Add it to them.", shorten(name, 200));
  if (fitting.size() > 1)
    refuse("{} could be {} or {}. Remove one, or name its folder in the cell.", shorten(name, 200), fitting[0]->name,
           fitting[1]->name);
  Entry& entry = *fitting.front();
  if (!entry.named_as.empty() && entry.named_as != wanted.native())
    refuse("the uploaded {} could be {} or {}. Upload the folder that holds both.", entry.name,
           shorten(entry.named_as, 200), shorten(name, 200));
  entry.named_as = wanted;
  was_any_found_ = true;
  return entry.path;
}

}  // namespace promptherd
