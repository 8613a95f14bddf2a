import { createStore } from "../../store.ts";

/** A store that outlasts a reload. Each tab has its own, so two forms never overwrite each other. */
export function createKeptStore<T extends object>(name: string, initial: T, smaller: (value: T) => T = () => initial) {
  const key = `promptherd ${name} ${location.pathname}`;
  const store = createStore<T>({ ...initial, ...JSON.parse(sessionStorage.getItem(key) ?? "{}") });
  const save = () => {
    for (const value of [store.get(), smaller(store.get()), initial]) {
      try {
        return sessionStorage.setItem(key, JSON.stringify(value));
      } catch {
        // A browser keeps about 5 MB.
      }
    }
  };
  addEventListener("pagehide", save);
  document.addEventListener("visibilitychange", save);
  return store;
}
