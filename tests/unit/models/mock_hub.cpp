#include "tests/unit/models/mock_hub.hpp"

#include <atomic>
#include <mutex>
#include <thread>

#include <fmt/format.h>
#include <httplib.h>

#include "common/base/json.hpp"
#include "common/base/text.hpp"
#include "common/system/hash.hpp"

namespace promptherd {
namespace {

constexpr std::size_t page_size = 3;

bool is_large(const std::string& path) { return path.ends_with(".safetensors"); }

Json describe_file(const std::string& path, const std::string& content) {
  Json entry{{"type", "file"}, {"path", path}, {"size", content.size()}, {"oid", blob_name(path, content)}};
  if (is_large(path)) {
    entry["lfs"] = {{"oid", entry["oid"]}, {"size", content.size()}};
    entry["oid"] = blob_name("", "pointer to " + path);
  }
  return entry;
}

Twist refusal(int status, const std::string& code) { return {.status = status, .headers = {{"X-Error-Code", code}}}; }

}  // namespace

struct MockHub::State {
  struct Rule {
    std::string part;
    Twist twist;
    int times;
  };

  httplib::Server server;
  std::thread thread;
  std::string url;
  std::atomic<bool> stopping = false;

  std::mutex mutex;  // Guards all below.
  std::map<std::string, Files> commits;
  std::map<std::string, std::string> revisions;
  std::vector<Rule> rules;
  std::vector<HubRequest> requests;

  Twist list_page(const std::string& commit, std::size_t first) const {
    const Files& files = commits.at(commit);
    Json page = Json::array({{{"type", "directory"}, {"path", "onnx"}, {"size", 0}}});
    std::size_t index = 0;
    for (const auto& [path, content] : files) {
      if (index >= first && index < first + page_size) page.push_back(describe_file(path, content));
      ++index;
    }
    Twist reply{.body = page.dump()};
    if (first + page_size < files.size()) {
      reply.headers["Link"] =
          fmt::format(R"(<{}/api/models/org/model/tree/{}?cursor={}>; rel="next")", url, commit, first + page_size);
    }
    return reply;
  }

  Twist truth(const httplib::Request& request) const {
    const std::string target = request.target.substr(0, request.target.find('?'));
    const auto after = [&](const std::string& part) -> std::optional<std::string> {
      if (!contains(target, part)) return std::nullopt;
      return target.substr(target.find(part) + part.size());
    };
    if (const auto revision = after("/api/models/org/model/revision/")) {
      const auto found = revisions.find(replace_all(*revision, "%2F", "/"));
      if (found == revisions.end() || contains(*revision, "/")) return refusal(404, "RevisionNotFound");
      return {.body = Json{{"sha", found->second}}.dump()};
    }
    if (const auto commit = after("/api/models/org/model/tree/")) {
      return list_page(*commit, parse_integer(request.get_param_value("cursor")).value_or(0));
    }
    if (const auto file = after("/org/model/resolve/")) {
      return {.body = commits.at(file->substr(0, 40)).at(file->substr(41))};
    }
    return refusal(401, "RepoNotFound");
  }

  Twist decide(const httplib::Request& request) {
    const std::scoped_lock lock(mutex);
    requests.push_back({request.path, request.get_header_value("Authorization"), request.get_header_value("Range")});
    for (Rule& rule : rules) {
      if (!contains(request.path, rule.part) || rule.times == 0) continue;
      --rule.times;
      Twist reply = rule.twist;
      if (reply.status == 0 && !reply.body) reply.body = truth(request).body;
      return reply;
    }
    return truth(request);
  }

  void answer(const httplib::Request& request, httplib::Response& response) {
    const Twist reply = decide(request);
    for (const auto& [name, value] : reply.headers) response.set_header(name, value);
    // httplib serves ranges by itself, from this member.
    if (reply.ignore_range || !reply.body) const_cast<httplib::Request&>(request).ranges.clear();
    if (!reply.body) {
      response.status = reply.status;
      return;
    }
    const auto send = [this, reply, body = *reply.body](std::size_t offset, std::size_t length,
                                                        httplib::DataSink& sink) {
      const std::size_t count = std::min(length, reply.cut_after.value_or(length));
      if (count > 0) sink.write(body.data() + offset, count);
      while (reply.stall && !stopping) std::this_thread::sleep_for(std::chrono::milliseconds{5});
      return count == length;
    };
    response.set_content_provider(reply.body->size(), "application/octet-stream", send);
  }
};

MockHub::MockHub() : state_(std::make_unique<State>()) {
  state_->server.Get(".*", [this](const auto& request, auto& response) { state_->answer(request, response); });
  state_->server.set_tcp_nodelay(true);
  state_->url = fmt::format("http://127.0.0.1:{}", state_->server.bind_to_any_port("127.0.0.1"));
  state_->thread = std::thread([this] { state_->server.listen_after_bind(); });
  state_->server.wait_until_ready();
}

MockHub::~MockHub() {
  state_->stopping = true;
  state_->server.stop();
  state_->thread.join();
}

std::string MockHub::url() const { return state_->url; }

std::string MockHub::publish(const Files& files, const std::string& branch) {
  const std::scoped_lock lock(state_->mutex);
  std::string commit = sha256(Json(files).dump()).substr(0, 40);
  state_->commits[commit] = files;
  state_->revisions[branch] = state_->revisions[commit] = commit;
  return commit;
}

void MockHub::twist(const std::string& part, const Twist& twist, int times) {
  const std::scoped_lock lock(state_->mutex);
  state_->rules.push_back({part, twist, times});
}

std::vector<HubRequest> MockHub::requests(const std::string& part) const {
  const std::scoped_lock lock(state_->mutex);
  auto requests = state_->requests;
  std::erase_if(requests, [&](const HubRequest& request) { return !contains(request.path, part); });
  return requests;
}

std::string blob_name(const std::string& path, const std::string& content) {
  if (is_large(path)) return sha256(content);
  Hasher hasher(Hasher::Algorithm::sha1);
  hasher.update("blob " + std::to_string(content.size()) + '\0' + content);
  return hasher.finish();
}

}  // namespace promptherd
