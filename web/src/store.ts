import { useSyncExternalStore } from "react";

/** A value outside React that views can follow. */
export function createStore<T>(initial: T) {
  let value = initial;
  const listeners = new Set<() => void>();
  const get = () => value;
  const subscribe = (listener: () => void) => {
    listeners.add(listener);
    return () => void listeners.delete(listener);
  };
  return {
    get,
    subscribe,
    set(next: T) {
      value = next;
      for (const listener of [...listeners]) listener();
    },
    useValue: () => useSyncExternalStore(subscribe, get),
  };
}
