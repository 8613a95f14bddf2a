// Submissions that wait for a download, in the database. All of this works inside the caller's transaction.
#pragma once

#include "server/campaigns/submission.hpp"

namespace promptherd {

using SubmissionId = std::int64_t;

struct StoredSubmission {
  SubmissionId id = 0;
  RequestMark mark;
  std::string body;
};

// One with the same key is replaced.
SubmissionId store_submission(Database& db, const RequestMark& mark, const CampaignSpec& spec, const Json& body,
                              TimePoint now);

std::optional<StoredSubmission> find_stored_submission(Database& db, SubmissionId id);
std::optional<SubmissionId> submission_with_key(Database& db, const std::string& key);

// Those that have not failed, oldest first.
std::vector<SubmissionId> waiting_submissions(Database& db);

// The uploads that they name.
std::vector<std::string> uploads_in_use(Database& db);

void record_submission_error(Database& db, SubmissionId id, const std::string& marked_error);

// Returns whether it was there.
bool remove_submission(Database& db, SubmissionId id);

// `complete` adds what only the running server knows.
Page list_submissions(Database& db, PageRange range, const std::function<void(SubmissionId, Json&)>& complete);

}  // namespace promptherd
