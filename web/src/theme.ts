import { createStore } from "./store.ts";

const key = "promptherd theme";
const system = matchMedia("(prefers-color-scheme: dark)");
const systemTheme = () => (system.matches ? "dark" : "light");

export const theme = createStore("light");

function apply(): void {
  document.documentElement.dataset.theme = localStorage.getItem(key) ?? systemTheme();
  theme.set(document.documentElement.dataset.theme);
}
system.addEventListener("change", apply);
apply();

/** A switch back to the system's theme also follows that again. */
export function switchTheme(): void {
  const other = theme.get() === "dark" ? "light" : "dark";
  if (other === systemTheme()) localStorage.removeItem(key);
  else localStorage.setItem(key, other);
  apply();
}
