// Prompts in every format, recipes, templates, and the form in which a batch file is uploaded.
#include <array>

#include <archive.h>
#include <archive_entry.h>

#include "common/base/text.hpp"
#include "server/batches/multipart.hpp"
#include "server/intake/prompt_file.hpp"
#include "server/intake/recipe.hpp"
#include "tests/fuzz/target.hpp"

namespace promptherd {
namespace {

// Chance never makes a zip file, so the input gives the XML of a sheet, its strings and its styles, between form feeds.
std::string as_workbook(const std::string& text) {
  std::vector<std::string> parts = split(text, '\f');
  parts.resize(3);
  const std::array<std::pair<const char*, std::string>, 5> members = {{
      {"xl/workbook.xml", R"(<workbook><sheets><sheet name="a" id="1"/></sheets></workbook>)"},
      {"xl/_rels/workbook.xml.rels", R"(<Relationships><Relationship Id="1" Type="/worksheet" Target="sheet.xml"/>
           <Relationship Id="2" Type="/sharedStrings" Target="strings.xml"/>
           <Relationship Id="3" Type="/styles" Target="styles.xml"/></Relationships>)"},
      {"xl/sheet.xml", parts[0]},
      {"xl/strings.xml", parts[1]},
      {"xl/styles.xml", parts[2]},
  }};
  std::string zip(text.size() + 16'384, '\0');
  std::size_t used = 0;
  archive* writer = archive_write_new();
  archive_write_set_format_zip(writer);
  archive_write_zip_set_compression_store(writer);
  archive_write_open_memory(writer, zip.data(), zip.size(), &used);
  for (const auto& [name, xml] : members) {
    archive_entry* entry = archive_entry_new();
    archive_entry_set_pathname(entry, name);
    archive_entry_set_filetype(entry, AE_IFREG);
    archive_entry_set_size(entry, std::ssize(xml));
    archive_write_header(writer, entry);
    archive_write_data(writer, xml.data(), xml.size());
    archive_entry_free(entry);
  }
  archive_write_free(writer);
  return zip.substr(0, used);
}

void read_as(const std::string& name, const std::string& bytes) {
  const Declaration& engine = bytes.size() % 3 == 2 ? Declaration::of_own_engine()
                                                    : Declaration::of_builtin(static_cast<Task>(bytes.size() % 3));
  read_prompt_file({fuzz::as_file("prompts", bytes), name, ""}, engine, [](const NewPrompt& prompt) {
    if (!is_utf8(prompt.text)) std::abort();
  });
}

void read_form(std::string_view text) {
  MultipartReader form("multipart/form-data; boundary=b", [](const auto&) { return [](std::string_view) {}; });
  form.write(text.substr(0, text.size() / 2));
  form.write(text.substr(text.size() / 2));
  form.finish();
}

}  // namespace
}  // namespace promptherd

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace promptherd;
  const std::string text(data, data + size);
  if (text.starts_with('<')) {
    fuzz::try_each([&] { read_as("a.xlsx", as_workbook(text)); });
    return 0;
  }
  for (const char* name : {"a", "a.csv", "a.tsv", "a.json", "a.jsonl"}) fuzz::try_each([&] { read_as(name, text); });
  fuzz::try_each([&] { read_form(text); },
                 [&] {
                   const Recipe recipe =
                       Recipe::from(read_recipe_file({fuzz::as_file("recipe", text), "a.toml", ""}), {});
                   recipe.prompt_template.fill(recipe.draw(0, 1));
                 });
  return 0;
}
