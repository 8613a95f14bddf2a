#include <algorithm>
#include <array>
#include <cctype>
#include <initializer_list>

#include <pwd.h>
#include <unistd.h>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "server/models/hub.hpp"
#include "server/models/system_certificates.hpp"

namespace promptherd {
namespace {

std::string first_of(const Environment& environment, std::initializer_list<const char*> names,
                     const std::string& otherwise = {}) {
  for (const char* name : names) {
    if (const auto value = variable(environment, name)) return *value;
  }
  return otherwise;
}

std::string home_folder(const Environment& environment) {
  if (const auto home = variable(environment, "HOME")) return *home;
  passwd account{};
  passwd* found = nullptr;
  std::array<char, 16384> strings{};
  getpwuid_r(getuid(), &account, strings.data(), strings.size(), &found);
  if (found == nullptr) refuse("this account has no home folder for the model cache. Set HF_HOME.");
  return account.pw_dir;
}

// Python expands $NAME and ${NAME} in its path settings, and leaves an unset one as it stands.
std::string expand_variables(std::string_view text, const Environment& environment) {
  std::string expanded;
  for (std::size_t dollar = 0; (dollar = text.find('$')) != std::string_view::npos;) {
    const bool braced = text.substr(dollar).starts_with("${") && contains(text.substr(dollar), "}");
    const std::size_t start = dollar + (braced ? 2 : 1);
    std::size_t end = braced ? text.find('}', start) : start;
    while (end < text.size() && (std::isalnum(static_cast<unsigned char>(text[end])) || text[end] == '_')) ++end;
    const auto found = environment.find(std::string(text.substr(start, end - start)));
    if (braced) ++end;
    expanded += text.substr(0, found == environment.end() ? end : dollar);
    if (found != environment.end()) expanded += found->second;
    text.remove_prefix(end);
  }
  return expanded.append(text);
}

fs::path expand_path(std::string text, const Environment& environment) {
  if (text == "~" || text.starts_with("~/")) text.replace(0, 1, home_folder(environment));
  return fs::absolute(expand_variables(text, environment));
}

// libcurl's own default is a path on the machine that built it, and lacks the authorities that a site has added.
std::string system_ca_file() {
  for (const char* file :
       {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"}) {
    if (access(file, R_OK) == 0) return file;
  }
  return "";
}

Duration read_timeout(const Environment& environment, const std::string& name, Duration otherwise) {
  const auto text = variable(environment, name);
  if (!text) return otherwise;
  const auto seconds = parse_integer(trim(*text));
  if (!seconds || *seconds < 0) refuse("{} is '{}'. Set it to a whole number of seconds.", name, shorten(*text, 40));
  // Sites write a huge number to mean "never".
  constexpr std::int64_t day = std::int64_t{24} * 60 * 60;
  return *seconds == 0 ? otherwise : std::chrono::seconds{std::min(*seconds, day)};
}

}  // namespace

HubSettings HubSettings::from(const Environment& environment) {
  const auto get = [&](std::initializer_list<const char*> names, const std::string& otherwise = {}) {
    return first_of(environment, names, otherwise);
  };
  HubSettings settings;

  const std::string home = get({"HF_HOME"}, get({"XDG_CACHE_HOME"}, "~/.cache") + "/huggingface");
  settings.cache = expand_path(get({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, home + "/hub"), environment);

  settings.endpoint = get({"HF_ENDPOINT"}, "https://huggingface.co");
  while (settings.endpoint.ends_with('/')) settings.endpoint.pop_back();

  const auto is_on = [](const std::string& text) {
    const std::string word = lower_case(text);
    return word == "1" || word == "on" || word == "yes" || word == "true";
  };
  settings.offline = is_on(get({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"}));
  if (!is_on(get({"HF_HUB_DISABLE_IMPLICIT_TOKEN"}))) {
    settings.token = trim(get({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"}));
    settings.token_file = expand_path(get({"HF_TOKEN_PATH"}, home + "/token"), environment);
  }

  settings.lookup_timeout = read_timeout(environment, "HF_HUB_ETAG_TIMEOUT", settings.lookup_timeout);
  settings.download_timeout = read_timeout(environment, "HF_HUB_DOWNLOAD_TIMEOUT", settings.download_timeout);

  settings.http_proxy = get({"http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"});
  settings.https_proxy = get({"https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"});
  settings.no_proxy = get({"no_proxy", "NO_PROXY"});

  settings.ca_folder = get({"SSL_CERT_DIR"});
  settings.ca_file = get({"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"}, system_ca_file());
  if (std::error_code ignored; fs::is_directory(settings.ca_file, ignored)) {
    settings.ca_folder = std::exchange(settings.ca_file, {});
  }
  if (settings.ca_file.empty() && settings.ca_folder.empty()) settings.ca_file = substitute_ca_file();
  return settings;
}

}  // namespace promptherd
