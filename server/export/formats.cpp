#include "server/export/formats.hpp"

#include <cctype>
#include <utility>

#include "common/base/error.hpp"
#include "common/system/log.hpp"
#include "common/wire/export_formats.hpp"
#include "server/campaigns/campaign.hpp"
#include "server/campaigns/redaction.hpp"
#include "server/export/archive.hpp"

namespace promptherd {
namespace {

constexpr std::size_t max_stem_bytes = 60;

// "c3-black-cats-done"
std::string file_stem(const ExportSource& source) {
  const CampaignSpec spec = source.store.read(load_campaign, source.campaign).spec;
  const std::string name = public_name(spec.name, spec.shell_command());
  std::string stem = campaign_label(source.campaign) + '-';
  for (const char c : name.substr(0, max_stem_bytes) + (source.starred ? "-starred-" : "-") + source.state) {
    if (std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_') {
      stem += c;
    } else if (!stem.ends_with('-')) {
      stem += '-';
    }
  }
  if (stem.ends_with('-')) stem.pop_back();
  return stem;
}

Stream open_stream(const ExportSource& source, std::string_view format) {
  if (format == "csv") return export_csv(source);
  if (format == "parquet") return export_parquet(source);
  if (format == "npy") return export_npy(source);
  if (format == "zip")
    return pack_listed_files(source, "", "results.jsonl", append_json_line, [](const std::string&) { return true; });
  if (format == "webdataset") return export_webdataset(source);
  if (format == "imagefolder") return export_image_folder(source);
  return stream_results(source, append_json_line);
}

}  // namespace

void append_json_line(const Json& value, std::string& out) {
  using Escape = std::pair<std::string_view, std::string_view>;
  std::string line = dump_json(value);
  for (const auto& [raw, escaped] :
       {Escape{"\xC2\x85", "\\u0085"}, Escape{"\xE2\x80\xA8", "\\u2028"}, Escape{"\xE2\x80\xA9", "\\u2029"}}) {
    if (contains(line, raw)) line = replace_all(line, raw, escaped);
  }
  out.append(line).push_back('\n');
}

Export start_export(const ExportSource& source, std::string_view format) {
  Stream stream = open_stream(source, format);
  std::string first;
  try {
    first = stream();  // A failure this early can still be told in words.
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::storage) throw;
    stream = open_stream(source, format);  // The file that was found altered is left out now.
    first = stream();
  }
  return {file_stem(source).append(export_format(format).ending), std::string(export_format(format).content_type),
          [first = std::move(first), stream = std::move(stream), id = source.campaign]() mutable {
            try {
              return first.empty() ? stream() : std::exchange(first, "");
            } catch (const std::exception& error) {
              // The client sees no more than a broken connection.
              log::warn("an export of {} broke off: {}", campaign_label(id), error.what());
              throw;
            }
          }};
}

}  // namespace promptherd
