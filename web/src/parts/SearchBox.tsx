import { Search } from "lucide-react";
import { hrefWith, replaceRoute, useRoute } from "../route.ts";

/** Edits `text` in the address. */
export function SearchBox({ label }: { label: string }) {
  return (
    <div className="search">
      <Search />
      <input
        type="search"
        aria-label={label}
        placeholder={label}
        maxLength={1000}
        value={useRoute().query.get("text") ?? ""}
        onChange={(event) => replaceRoute(hrefWith({ text: event.target.value, from: null }))}
      />
    </div>
  );
}
