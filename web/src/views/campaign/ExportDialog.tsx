import { useMutation } from "@tanstack/react-query";
import { Download } from "lucide-react";
import { download } from "../../api/client.ts";
import type { Campaign } from "../../api/types.ts";
import { Command } from "../../parts/Command.tsx";
import { Dialog } from "../../parts/Dialog.tsx";
import { Problem } from "../../parts/Message.tsx";
import { withQuery } from "../../route.ts";

const formats = [
  { format: "zip", ending: ".zip", title: "Zip", about: "Every file, with results.jsonl" },
  { format: "jsonl", ending: ".jsonl", title: "JSON Lines", about: "One line for each prompt" },
  { format: "csv", ending: ".csv", title: "CSV", about: "For a spreadsheet" },
  { format: "webdataset", ending: ".tar", title: "WebDataset", about: "A tar file for training" },
  { format: "imagefolder", ending: "-images.zip", title: "Image folder", about: "For the datasets library" },
];

export function ExportDialog({ campaign, onClose }: { campaign: Campaign; onClose: () => void }) {
  const start = useMutation({
    mutationFn(form: FormData) {
      const chosen = formats.find(({ format }) => format === form.get("format"));
      const query = { format: chosen?.format, state: form.has("done") ? "done" : null };
      const stem = campaign.name.replace(/[^\p{L}\p{N}]+/gu, "-").slice(0, 50);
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
          {formats.map(({ format, title, about }) => (
            <label key={format}>
              <input type="radio" name="format" value={format} defaultChecked={format === "zip"} />
              <b>{title}</b> <span className="muted small">{about}</span>
            </label>
          ))}
        </fieldset>
        <label className="inline">
          <input type="checkbox" name="done" /> Only the prompts that are done
        </label>
        <p className="muted small">On the cluster itself, this writes a folder without a download:</p>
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
