-- Rows that nobody sees: those of a submission that is still being stored, or of a campaign that is being deleted.
-- They are the campaign's prompts from `first_prompt` on, and whatever refers to them. A server that starts removes them.
CREATE TABLE leftovers (
  campaign_id  INTEGER PRIMARY KEY,
  first_prompt INTEGER NOT NULL
) STRICT;

-- It failed at submission, and never runs.
ALTER TABLE prompts ADD COLUMN refused INTEGER NOT NULL DEFAULT 0;

-- Intake checks the ids. With millions of random ones, each commit would rewrite most of this index.
DROP INDEX prompts_by_given_id;
