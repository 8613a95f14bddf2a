import { readOnlyOffer, signIn } from "../api/session.ts";
import { Confirm } from "../parts/Dialog.tsx";

/** Asked when the owner opens a read-only link, since all tabs of a browser share one session. */
export function ReadOnlyQuestion() {
  const code = readOnlyOffer.useValue();
  if (code === null) return null;
  return (
    <Confirm
      title="This link is read-only"
      action="Make this browser read-only"
      dismissal="Stay the owner"
      onConfirm={() => signIn(code)}
      onClose={() => readOnlyOffer.set(null)}
    >
      You are signed in as the owner. The link would make every tab of this browser read-only, and works only once. If
      you stay the owner, it is still good for a colleague or a private window.
    </Confirm>
  );
}
