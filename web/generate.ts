// Writes src/api/types.ts from the OpenAPI document of the built server. With --check, it fails if that file is stale.
//   ./run build && ./run exec npm --prefix web run generate
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { compile, type JSONSchema } from "json-schema-to-typescript";

interface Operation {
  operationId?: string;
  responses?: Record<string, { content?: Record<string, { schema?: JSONSchema }> }>;
}

interface OpenApi {
  paths: Record<string, Record<string, Operation>>;
  components: { schemas: Record<string, JSONSchema> };
}

const command = "./run exec npm --prefix web run generate";
const destination = join(import.meta.dirname, "src/api/types.ts");
const program = resolve(import.meta.dirname, process.env.PROMPTHERD_TEST_BIN ?? "../build/bin", "promptherd");

// What the dashboard reads: these components, the replies of these operations, and all that they refer to.
const components = [
  "Campaign",
  "ChoiceTally",
  "ComparedRows",
  "DownloadOutcome",
  "FailedPrompt",
  "Failure",
  "Forecast",
  "Job",
  "Manifest",
  "Pool",
  "Preview",
  "Problem",
  "Result",
  "StoredSubmission",
  "SweepShape",
  "Totals",
];
const replies = {
  AttemptLog: "getAttemptLog",
  ChunkMap: "getChunkMap",
  JobMetrics: "getJobMetrics",
  ResultDetail: "getResult",
  Throughput: "getThroughput",
};

/** Asks a server that runs in an empty home of its own. */
async function fetchDocument(): Promise<OpenApi> {
  const home = mkdtempSync(join(tmpdir(), "promptherd-openapi-"));
  const record = join(home, "server.json");
  const server = spawn(program, ["serve", "--home", home, "--listen", "127.0.0.1:0"], { stdio: "pipe" });
  const log = text(server.stderr);
  try {
    await once(server, "spawn");
    for (; !existsSync(record); await sleep(20)) {
      if (server.exitCode !== null || server.signalCode !== null)
        throw new Error(`${program} serve did not start: ${await log}`);
    }
    const { url, token } = JSON.parse(readFileSync(record, "utf8"));
    const response = await fetch(`${url}/openapi.json`, { headers: { Authorization: `Bearer ${token}` } });
    if (!response.ok) throw new Error(`The server did not send its OpenAPI document: ${await response.text()}`);
    return await response.json();
  } finally {
    if (server.pid !== undefined && server.kill()) await once(server, "exit");
    rmSync(home, { recursive: true, force: true });
  }
}

function replyOf(document: OpenApi, id: string): JSONSchema {
  const operation = Object.values(document.paths)
    .flatMap((path) => Object.values(path))
    .find(({ operationId }) => operationId === id);
  const schema = operation?.responses?.["200"]?.content?.["application/json"]?.schema;
  if (!schema) throw new Error(`The OpenAPI document has no JSON reply for ${id}.`);
  return schema;
}

// An object with listed properties gets only those, so that a misspelt key is an error. One without may have any.
function openFreeObjects(_: string, value: JSONSchema | null): unknown {
  const isFree = [value?.type].flat().includes("object") && !value?.properties;
  return isFree ? { additionalProperties: true, ...value } : value;
}

async function typesOf(document: OpenApi): Promise<string> {
  const { schemas } = document.components;
  for (const [name, id] of Object.entries(replies)) schemas[name] = replyOf(document, id);
  // The dashboard only shows a scheduler's name, so a new scheduler need not change its types.
  schemas.Scheduler = { type: "string" };
  const names = [...components, ...Object.keys(replies)];
  const root = { anyOf: names.map((name) => ({ $ref: `#/components/schemas/${name}` })), $defs: schemas };
  const json = JSON.stringify(root).replaceAll("#/components/schemas/", "#/$defs/");
  const source = await compile(JSON.parse(json, openFreeObjects), "Reply", {
    bannerComment: `// Generated from the server's OpenAPI document. Do not edit it: run \`${command}\`.`,
    additionalProperties: false,
    ignoreMinAndMaxItems: true,
    format: false,
  });
  const biome = join(import.meta.dirname, "node_modules/.bin/biome");
  return execFileSync(biome, ["format", `--stdin-file-path=${destination}`], { input: source, encoding: "utf8" });
}

const types = await typesOf(await fetchDocument());
if (!process.argv.includes("--check")) {
  writeFileSync(destination, types);
} else if (readFileSync(destination, "utf8") !== types) {
  console.error(`web/src/api/types.ts does not match the server's OpenAPI document. Run \`${command}\`.`);
  process.exitCode = 1;
}
