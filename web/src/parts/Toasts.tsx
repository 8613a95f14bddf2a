import { X } from "lucide-react";
import { createStore } from "../store.ts";
import { Message } from "./Message.tsx";

const toasts = createStore<{ id: number; text: string; isBad: boolean }[]>([]);
let lastId = 0;

const dismiss = (id: number) => toasts.set(toasts.get().filter((shown) => shown.id !== id));

/** Good news goes by itself, once there was time to read it. Returns what dismisses it. */
export function toast(text: string, isBad = false): () => void {
  const id = ++lastId;
  toasts.set([...toasts.get().filter((shown) => shown.text !== text), { id, text, isBad }]);
  if (!isBad) setTimeout(() => dismiss(id), 3000 + 80 * text.length);
  return () => dismiss(id);
}

/** Tells the user if the work fails. */
export function attempt(work: Promise<unknown>): Promise<unknown> {
  return work.catch((error: Error) => toast(error.message, true));
}

export function Toasts() {
  return (
    <div className="toasts" role="status">
      {toasts.useValue().map(({ id, text, isBad }) => (
        <div key={id} className="toast">
          <Message text={text} isBad={isBad} />
          <button type="button" className="quiet icon" aria-label="Dismiss" onClick={() => dismiss(id)}>
            <X />
          </button>
        </div>
      ))}
    </div>
  );
}
