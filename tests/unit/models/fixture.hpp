#pragma once

#include <string>

#include "common/base/error.hpp"
#include "server/models/hub.hpp"
#include "tests/unit/models/mock_hub.hpp"
#include "tests/unit/support.hpp"

namespace promptherd {

using ::testing::SizeIs;

// A mock Hub that serves `files`, and an empty cache.
class PullTest : public ::testing::Test {
 protected:
  // No stretch of it repeats, so a byte in the wrong place changes the checksum.
  static std::string counting_text() {
    std::string text;
    for (int number = 0; text.size() < 100'000; ++number) text += std::to_string(number) + ' ';
    return text.substr(0, 100'000);
  }

  Snapshot pull(const std::string& name = "org/model") const {
    HubSettings settings = HubSettings::from(environment);
    settings.retry_delay = retry_delay;
    return pull_model(name, settings, hooks, wanted);
  }

  // The message of a pull that has to fail with this kind.
  std::string failure(ErrorKind kind, const std::string& name = "org/model") const {
    try {
      pull(name);
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), kind) << error.what();
      return error.what();
    }
    return "no error";
  }

  static Files contents(const fs::path& folder) {
    Files found;
    for (const auto& entry : fs::recursive_directory_iterator(folder)) {
      if (!entry.is_directory()) found[entry.path().lexically_relative(folder)] = read_file(entry.path());
    }
    return found;
  }

  static void put(const fs::path& path, const std::string& content) {
    make_folders(path.parent_path());
    write_file(path, content);
  }

  fs::path blob(const std::string& path) const { return repository / "blobs" / blob_name(path, files.at(path)); }
  fs::path partial_weights() const { return blob("model.safetensors").string() + ".incomplete"; }

  std::string weights = counting_text();
  Files files{{"config.json", "hello\n"},
              {"tokenizer.json", "tokens"},
              {"chat_template.jinja", "template"},
              {"model.safetensors", weights}};
  MockHub hub;
  std::string commit = hub.publish(files);

  TemporaryFolder home;
  fs::path cache = home / "cache";
  fs::path repository = cache / "models--org--model";
  Environment environment{{"HOME", home.path()}, {"HF_HUB_CACHE", cache}, {"HF_ENDPOINT", hub.url()}};
  Duration retry_delay{0};
  PullHooks hooks;
  Wanted wanted;
};

}  // namespace promptherd
