import { useMutation } from "@tanstack/react-query";
import { Play } from "lucide-react";
import type { Campaign } from "../../api/types.ts";
import { Problem } from "../../parts/Message.tsx";
import { useProceed } from "./useProceed.tsx";

/** Resumes a campaign that has spent its budget. */
export function NewBudget({ campaign }: { campaign: Campaign }) {
  const { proceed, question } = useProceed(campaign.id);
  const resume = useMutation({ mutationFn: (hours: number | null) => proceed("resume", { max_gpu_hours: hours }) });
  return (
    <>
      <form
        className="row budget"
        onSubmit={(event) => {
          event.preventDefault();
          resume.mutate(Number(new FormData(event.currentTarget).get("hours")));
        }}
      >
        <label>
          New budget, in GPU hours
          <input name="hours" type="number" step="any" min={0} required placeholder="With those spent" />
        </label>
        <button type="submit" className="primary" disabled={resume.isPending}>
          <Play /> Resume
        </button>
        <button type="button" disabled={resume.isPending} onClick={() => resume.mutate(null)}>
          Resume without a budget
        </button>
      </form>
      <Problem error={resume.error} />
      {question}
    </>
  );
}
