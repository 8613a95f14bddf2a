#include "server/export/archive.hpp"

#include <algorithm>
#include <ctime>
#include <deque>
#include <memory>
#include <utility>

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>

#include "common/base/error.hpp"
#include "common/system/utf8_locale.hpp"
#include "server/campaigns/campaign.hpp"
#include "server/campaigns/file_audit.hpp"

namespace promptherd {
namespace {

constexpr std::size_t piece_bytes = std::size_t{256} << 10U;

class Packer {
 public:
  Packer(int format, Members members) : members_(std::move(members)) {
    check(archive_write_set_format(archive_.get(), format));
    check(archive_write_set_bytes_per_block(archive_.get(), 0));
    check(archive_write_open2(archive_.get(), this, nullptr, collect, nullptr, nullptr));
  }
  ~Packer() { ended_ = true; }

  std::string read() {
    while (!ended_ && packed_.size() < piece_bytes) {
      if (const std::string piece = content_ ? content_() : ""; !piece.empty()) {
        check(archive_write_data(archive_.get(), piece.data(), piece.size()));
        continue;
      }
      if (waiting_.empty()) waiting_ = members_();
      if (!waiting_.empty()) {
        begin(std::move(waiting_.front()));
        waiting_.pop_front();
      } else {
        check(archive_write_close(archive_.get()));
        ended_ = true;
      }
    }
    return std::exchange(packed_, "");
  }

 private:
  static la_ssize_t collect(archive* /*archive*/, void* self, const void* bytes, std::size_t size) {
    auto& packer = *static_cast<Packer*>(self);
    // Freeing an archive that was cut off would pad its last member to full size.
    if (packer.ended_) return -1;
    packer.packed_.append(static_cast<const char*>(bytes), size);
    return static_cast<la_ssize_t>(size);
  }

  void begin(Member member) {
    const Utf8Locale locale;
    const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(), archive_entry_free);
    archive_entry_set_pathname(entry.get(), member.name.c_str());
    archive_entry_set_mode(entry.get(), S_IFREG | 0644);
    archive_entry_set_mtime(entry.get(), started_at_, 0);
    if (member.size) archive_entry_set_size(entry.get(), *member.size);
    if (archive_format(archive_.get()) == ARCHIVE_FORMAT_ZIP) {
      check(member.size ? archive_write_zip_set_compression_store(archive_.get())
                        : archive_write_zip_set_compression_deflate(archive_.get()));
    }
    check(archive_write_header(archive_.get(), entry.get()));
    content_ = std::move(member.content);
  }

  void check(la_ssize_t status) const {
    if (status >= ARCHIVE_OK || status == ARCHIVE_WARN) return;
    const char* reason = archive_error_string(archive_.get());
    throw std::runtime_error(reason == nullptr ? "libarchive failed" : reason);
  }

  Members members_;
  std::deque<Member> waiting_;
  Stream content_;
  std::string packed_;
  bool ended_ = false;
  std::time_t started_at_ = std::time(nullptr);
  std::unique_ptr<archive, int (*)(archive*)> archive_{archive_write_new(), archive_write_free};  // Goes first.
};

Stream pack(int format, Members members) {
  return [packer = std::make_shared<Packer>(format, std::move(members))] { return packer->read(); };
}

}  // namespace

Member text_member(std::string name, std::string text) {
  const std::int64_t size = std::ssize(text);
  return {std::move(name), size, [text = std::move(text)]() mutable { return std::exchange(text, ""); }};
}

Member file_member(std::string name, const ExportSource& source, const StoredFile& file) {
  return {std::move(name), file.size,
          [source, file, hasher = std::make_shared<Hasher>(), opened = std::shared_ptr<File>()]() mutable {
            if (!hasher) return std::string();
            if (!opened)
              opened = std::make_shared<File>(source.files.path_of(source.campaign, file.index, file.sha256), O_RDONLY);
            std::string piece = opened->read();
            hasher->update(piece);
            if (!piece.empty() || std::exchange(hasher, nullptr)->finish() == file.sha256) return piece;
            // Where one file has decayed there may be more, and the next export should get through.
            audit_files(source.store, source.files, source.campaign, AuditDepth::content);
            fail(ErrorKind::storage, "{} was altered after it was stored. Export again for the rest.", file.name);
          }};
}

Stream pack_tar(Members members) { return pack(ARCHIVE_FORMAT_TAR_PAX_RESTRICTED, std::move(members)); }

Stream pack_listed_files(const ExportSource& source, const std::string& folder, const std::string& listing,
                         std::function<void(const Json& result, std::string& out)> describe,
                         bool (*wanted)(const std::string& name)) {
  auto listed = std::make_shared<std::vector<bool>>();  // By index.
  Stream lines = stream_results(source, [listed, describe = std::move(describe)](const Json& result, std::string& out) {
    describe(result, out);
    if (result.at("files").empty()) return;
    listed->resize(result.at("index"));
    listed->push_back(true);
  });
  std::deque<Member> ready = {{folder + listing, std::nullopt, std::move(lines)}};
  return pack(ARCHIVE_FORMAT_ZIP, [source, folder, listed, wanted, ready, next = std::int64_t{0}]() mutable {
    while (ready.empty() && next < std::ssize(*listed)) {
      next = std::find(listed->begin() + next, listed->end(), true) - listed->begin();
      for (const StoredFile& file : source.store.read([&](Database& db) {
             load_campaign(db, source.campaign);
             return list_files(db, source.campaign, next, 100);
           })) {
        next = file.index + 1;
        if (next <= std::ssize(*listed) && (*listed)[static_cast<std::size_t>(file.index)] && wanted(file.name))
          ready.push_back(file_member(folder + file.name, source, file));
      }
    }
    return std::exchange(ready, {});
  });
}

}  // namespace promptherd
