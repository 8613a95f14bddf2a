import { useState } from "react";
import { steer } from "../../api/campaigns.ts";
import { Refusal } from "../../api/http.ts";
import type { Message } from "../../api/types.ts";
import { Confirm } from "../../parts/Dialog.tsx";
import { Sentence } from "../../parts/Message.tsx";
import { attempt } from "../../parts/Toasts.tsx";

const fieldWords: Record<string, string> = {
  keep_results: "choose “Keep the results”",
  max_gpu_hours: "the budget",
  update: "`--update`",
};

const inWords = (message: Message) =>
  message.map((part) => (typeof part === "string" ? part : (fieldWords[part.field] ?? part.field))).join("");

/** Sets a campaign going. If the server refuses because the engine has changed, `question` offers to keep the results. */
export function useProceed(id: string) {
  const [refused, setRefused] = useState<{ message: string; repeat: () => Promise<unknown> }>();
  async function proceed(action: "resume" | "retry", body?: object): Promise<void> {
    const repeat = () => steer(id, action, body);
    await repeat().catch((error: unknown) => {
      if (!(error instanceof Refusal)) throw error;
      const message = inWords(error.problem.parts);
      if (error.problem.code !== "engine_changed") throw new Error(message);
      setRefused({ message, repeat });
    });
  }
  const question = refused && (
    <Confirm
      title="The engine has changed"
      action="Keep the results"
      dismissal="Not now"
      onConfirm={() => attempt(steer(id, "engine-check", { keep_results: true }).then(refused.repeat))}
      onClose={() => setRefused(undefined)}
    >
      <Sentence text={refused.message} />
    </Confirm>
  );
  return { proceed, question };
}
