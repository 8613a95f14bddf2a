#include "server/models/hub.hpp"
#include "tests/unit/support.hpp"

namespace promptherd {
namespace {

using namespace std::chrono_literals;

TEST(HubName, takes_what_the_hub_allows) {
  for (const char* name : {"gpt2", "Qwen/Qwen2.5-0.5B", "a_b/c@v1.0", "org/model@refs/pr/3"}) {
    EXPECT_TRUE(is_hub_name(name)) << name;
  }
  for (const char* name : {"", "/model", "./model", "../model", "org/", "a/b/c", "a--b", "a..b", "a b", "~/model",
                           "org/model@", "org/model@../x", "org/model@/x", "org/model@a\n", "org/model?x"}) {
    EXPECT_FALSE(is_hub_name(name)) << name;
  }
}

TEST(HubSettings, the_most_specific_variable_places_the_cache) {
  Environment environment{{"HOME", "/h"}};
  const auto cache_with = [&](const char* name, const char* value) {
    environment[name] = value;
    return HubSettings::from(environment).cache;
  };
  EXPECT_EQ(cache_with("HF_HOME", ""), "/h/.cache/huggingface/hub");
  EXPECT_EQ(cache_with("XDG_CACHE_HOME", "/x"), "/x/huggingface/hub");
  EXPECT_EQ(cache_with("HF_HOME", "~/hf"), "/h/hf/hub");
  EXPECT_EQ(cache_with("HUGGINGFACE_HUB_CACHE", "/old"), "/old");
  EXPECT_EQ(cache_with("HF_HUB_CACHE", "$HOME${XDG_CACHE_HOME}y/$UNSET/${"), "/h/xy/$UNSET/${");
  EXPECT_EQ(cache_with("HF_HUB_CACHE", "here"), fs::current_path() / "here");
  EXPECT_EQ(HubSettings::from(environment).token_file, "/h/hf/token");
}

TEST(HubSettings, timeouts_are_capped_and_checked) {
  const auto settings = HubSettings::from({{"HF_HUB_ETAG_TIMEOUT", "1500000000"}, {"HF_HUB_DOWNLOAD_TIMEOUT", "300"}});
  EXPECT_EQ(settings.lookup_timeout, 24h);
  EXPECT_EQ(settings.download_timeout, 300s);
  EXPECT_THAT(error_of([] { HubSettings::from({{"HF_HUB_ETAG_TIMEOUT", "soon"}}); }),
              HasSubstr("HF_HUB_ETAG_TIMEOUT is 'soon'"));
}

TEST(HubSettings, switches_take_pythons_words) {
  EXPECT_TRUE(HubSettings::from({{"HF_HUB_OFFLINE", "Yes"}}).offline);
  EXPECT_TRUE(HubSettings::from({{"TRANSFORMERS_OFFLINE", "1"}}).offline);
  EXPECT_FALSE(HubSettings::from({{"HF_HUB_OFFLINE", "0"}, {"TRANSFORMERS_OFFLINE", "1"}}).offline);
  EXPECT_EQ(HubSettings::from({{"HF_TOKEN", "t"}, {"HF_HUB_DISABLE_IMPLICIT_TOKEN", "on"}}).token, "");
}

TEST(HubSettings, proxies_and_certificates_have_pythons_precedence) {
  const auto settings = HubSettings::from({{"https_proxy", "lower"},
                                           {"HTTPS_PROXY", "upper"},
                                           {"ALL_PROXY", "all"},
                                           {"SSL_CERT_FILE", "ssl.pem"},
                                           {"CURL_CA_BUNDLE", "curl.pem"}});
  EXPECT_EQ(settings.https_proxy, "lower");
  EXPECT_EQ(settings.http_proxy, "all");
  EXPECT_EQ(settings.ca_file, "ssl.pem");
  const TemporaryFolder folder;
  EXPECT_EQ(HubSettings::from({{"REQUESTS_CA_BUNDLE", folder.path()}}).ca_folder, folder.path());
  EXPECT_TRUE(HubSettings::from({}).ca_file.starts_with("/etc/")) << "libcurl's own file does not travel with it";
}

}  // namespace
}  // namespace promptherd
