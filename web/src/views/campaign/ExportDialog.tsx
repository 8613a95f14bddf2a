import { useMutation } from "@tanstack/react-query";
import { Download } from "lucide-react";
import { useState } from "react";
import { download } from "../../api/downloads.ts";
import { useStars } from "../../api/stars.ts";
import type { Campaign } from "../../api/types.ts";
import { number } from "../../format.ts";
import { Command } from "../../parts/Command.tsx";
import { Dialog } from "../../parts/Dialog.tsx";
import { Problem } from "../../parts/Message.tsx";
import { withQuery } from "../../route.ts";

const formats = [
  { format: "zip", ending: ".zip", title: "Zip", about: "Every file, with results.jsonl" },
  { format: "jsonl", ending: ".jsonl", title: "JSON Lines", about: "One line for each prompt" },
  { format: "csv", ending: ".csv", title: "CSV", about: "For a spreadsheet" },
  { format: "parquet", ending: ".parquet", title: "Parquet", about: "For pandas and the datasets library" },
  { format: "npy", ending: ".npy", title: "NumPy", about: "The embeddings, as one array" },
  { format: "webdataset", ending: ".tar", title: "WebDataset", about: "A tar file for training" },
  { format: "imagefolder", ending: "-images.zip", title: "Image folder", about: "For the datasets library" },
];

interface Props {
  campaign: Campaign;
  /** Whether that is chosen at first. */
  onlyStarred?: boolean;
  onClose: () => void;
}

export function ExportDialog({ campaign, onlyStarred = false, onClose }: Props) {
  const stars = useStars(campaign.id).size;
  const [isStarred, setStarred] = useState(onlyStarred);
  // An engine that declares no task may give embeddings too.
  const offered = formats.filter(
    (each) => each.format !== "npy" || (!isStarred && (campaign.task ?? "embed") === "embed"),
  );
  const [format, setFormat] = useState("zip");
  const start = useMutation({
    mutationFn(form: FormData) {
      const chosen = formats.find((each) => each.format === format);
      const query = { format, state: form.has("done") ? "done" : null, starred: isStarred ? "true" : null };
      const stem = campaign.name.replace(/[^\p{L}\p{N}]+/gu, "-").slice(0, 50) + (isStarred ? "-starred" : "");
      return download(withQuery(`/campaigns/${campaign.id}/export`, query), `${campaign.id}-${stem}${chosen?.ending}`);
    },
    onSuccess: onClose,
  });
  return (
    <Dialog className="small-dialog" aria-label="Export" onClose={onClose}>
      <form
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          start.mutate(new FormData(event.currentTarget));
        }}
      >
        <h2>Export “{campaign.name}”</h2>
        <fieldset className="choices" aria-label="Format">
          {offered.map(({ format: name, title, about }) => (
            <label key={name}>
              <input type="radio" name="format" checked={name === format} onChange={() => setFormat(name)} />
              <b>{title}</b> <span className="muted small">{about}</span>
            </label>
          ))}
        </fieldset>
        <label className="inline">
          {/* An array has a row for each prompt, since only its place says whose a row is. */}
          <input type="checkbox" name="done" disabled={format === "npy"} /> Only the prompts that are done
        </label>
        {stars > 0 && (
          <label className="inline">
            <input
              type="checkbox"
              checked={isStarred}
              disabled={format === "npy"}
              onChange={() => setStarred(!isStarred)}
            />{" "}
            Only the {number(stars)} starred
          </label>
        )}
        <p className="muted small">On the cluster itself, this writes all results to a folder without a download:</p>
        <Command line={`promptherd export ${campaign.id} --out results/`} />
        <Problem error={start.error} />
        <div className="row end">
          <button type="button" onClick={onClose}>
            Close
          </button>
          <button type="submit" className="primary" disabled={start.isPending}>
            <Download /> Download
          </button>
        </div>
      </form>
    </Dialog>
  );
}
