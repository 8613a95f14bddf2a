import { defineConfig } from "vite";
import { embed } from "./embed.ts";

const destination = process.env.PROMPTHERD_EMBED;
const server = process.env.PROMPTHERD_URL ?? "http://127.0.0.1:8765";

export default defineConfig({
  // Every address is relative, and views are named in the fragment, so the page works under any path.
  base: "./",
  plugins: destination ? [embed(destination)] : [],
  build: {
    write: false,
    // The content security policy allows no data: addresses.
    assetsInlineLimit: 0,
    modulePreload: false,
    // Libraries say "use client" for servers that render React, and this one does not.
    rolldownOptions: { onLog: (level, log, show) => log.code === "MODULE_LEVEL_DIRECTIVE" || show(level, log) },
    license: { fileName: "assets/licences.txt" },
  },
  server: { proxy: { "/api": server, "/openapi.json": server } },
});
