import { unfinished } from "../../api/campaigns.ts";
import { useSubmissionFields } from "../../api/fields.ts";
import { isObject } from "../../api/json.ts";
import { useJson } from "../../api/queries.ts";
import type { Campaign, Manifest } from "../../api/types.ts";
import { bytes, duration, energy, number, plain, time, words } from "../../format.ts";
import { Card } from "../../parts/Card.tsx";
import { type Fact, Facts } from "../../parts/Facts.tsx";
import { Problem } from "../../parts/Message.tsx";
import { labelOf } from "../create/labels.ts";

const isEmpty = (value: unknown) => value == null || (typeof value === "object" && Object.keys(value).length === 0);

const Text = ({ value }: { value: unknown }) => <span className="verbatim">{plain(value)}</span>;

const mostFiles = 100;

function Files({ files }: { files: { name: string; size: number; sha256: string }[] }) {
  return (
    <ul className="stack tight">
      {[...files.slice(0, mostFiles).entries()].map(([index, { name, size, sha256 }]) => (
        <li key={index}>
          <p>
            {name} <span className="muted">{bytes(size)}</span>
          </p>
          <code className="muted">{sha256}</code>
        </li>
      ))}
      {files.length > mostFiles && <li>and {number(files.length - mostFiles)} more, which the saved manifest lists</li>}
    </ul>
  );
}

const listed = (value: unknown) => (Array.isArray(value) ? value.map(plain).join(", ") : plain(value));

function Value({ name, value }: { name: string; value: unknown }) {
  if (name === "size" && typeof value === "number") return bytes(value);
  if (name === "sha256" || name === "digest") return <code>{plain(value)}</code>;
  if (!Array.isArray(value) && !isObject(value)) return <Text value={value} />;
  if (Array.isArray(value) && ["inputs", "parts"].includes(name)) return <Files files={value} />;
  if (Array.isArray(value) && name === "appended") {
    return (
      <div className="stack">
        {[...value.entries()].map(([index, item]) => (
          <Tree key={index} values={item} />
        ))}
      </div>
    );
  }
  if (Array.isArray(value)) return <Text value={listed(value)} />;
  // These keys are the user's own, and keep their spelling.
  if (!["arguments", "sweep"].includes(name)) return <Tree values={value} />;
  const given = Object.entries(value).filter(([, each]) => !isEmpty(each) && each !== "");
  return <Text value={given.map(([key, each]) => `${key}: ${listed(each)}`).join("\n")} />;
}

const labels: Record<string, string> = {
  sha256: "SHA-256",
  url: "Address",
  again: "Copied from",
  inputs: "Files",
  engine: "Kind",
  revision: "Commit",
};

/** A part of the manifest with all its keys, so that one which the server gains needs no edit here. */
function Tree({ values }: { values: Record<string, unknown> }) {
  const { data: fields = [] } = useSubmissionFields();
  const { options, ...others } = values;
  const fact = (label: string, name: string, value: unknown): Fact => [
    label,
    isEmpty(value) ? null : <Value key={name} name={name} value={value} />,
  ];
  const facts = [
    ...Object.entries(others).map(([name, value]) => fact(labels[name] ?? words(name), name, value)),
    ...Object.entries(options ?? {}).map(([name, value]) => fact(labelOf(fields, name), name, value)),
  ];
  return <Facts facts={facts} />;
}

function submissionFacts(campaign: Campaign, manifest?: Manifest): Fact[] {
  const command = campaign.command ?? campaign.engine_command;
  const cwd = manifest?.settings.cwd;
  return [
    ["Model", campaign.model],
    ["Revision", campaign.revision],
    ["Model’s folder", campaign.model_folder],
    ["Engine", campaign.model && !campaign.server ? (campaign.engine ?? "builtin") : null],
    ["Inference server", campaign.server],
    ["Arguments of the engine", campaign.engine_arg.join(" ") || null],
    ["GPUs for each engine", campaign.gpus_per_engine],
    ["Concurrency", campaign.concurrency],
    ["Task", campaign.task],
    ["Data type", campaign.dtype],
    ["Engine version", campaign.engine_version && <code>{campaign.engine_version}</code>],
    ["Command", command && <Text value={command} />],
    ["Script", campaign.script],
    ["Outputs", campaign.outputs],
    ["Inputs", campaign.inputs.join(", ") || null],
    ["Folder", campaign.cwd ?? (typeof cwd === "string" ? cwd : null)],
    ["Pools", campaign.pools.join(", ")],
    ["Seed", campaign.seed],
    ["Attempts", `${campaign.max_attempts} for each prompt`],
    ["Prompts in a chunk", campaign.chunk_size],
    ["Prompt timeout", duration(campaign.prompt_timeout)],
    ["Load timeout", duration(campaign.load_timeout)],
    ["Most GPU hours", campaign.max_gpu_hours],
    ["Hooks", campaign.notify?.hooks.join(", ")],
    ["Submitted", time(campaign.created_at)],
  ];
}

const counted = (counts: object) =>
  Object.entries(counts)
    .flatMap(([name, count]) => (typeof count === "number" && count > 0 ? `${number(count)} ${name}` : []))
    .join(", ") || null;

function outcomeFacts(manifest: Manifest): Fact[] {
  const { gpu_hours: hours, energy: used, updated } = manifest;
  const joules = (value: number | null) => (value === null ? null : energy(value));
  return [
    ["Prompts", counted(manifest.counts)],
    ["Flags", counted(manifest.flags) ?? "None"],
    ["Tokens", counted(manifest.tokens)],
    ["Update", updated && `of ${updated.from}: ${counted(updated)}`],
    ["Computing time", duration(manifest.computing_seconds)],
    ["GPU hours", `${number(hours.allocated)} allocated, ${number(hours.computing)} computing`],
    ["GPUs", manifest.gpus.join(", ") || null],
    ["Energy", joules(used.joules)],
    ["Energy per image", joules(used.joules_per_image)],
    ["Energy per 1,000 tokens", joules(used.joules_per_thousand_tokens)],
  ];
}

function Recorded({ manifest }: { manifest: Manifest }) {
  const software = Object.entries(manifest.software).map(([name, versions]): Fact => [name, versions.join(", ")]);
  return (
    <>
      {Object.entries(manifest.versions).map(([digest, version]) => (
        <Card key={digest} title={`Engine version ${digest}`}>
          <Value name="" value={version} />
        </Card>
      ))}
      <Card title="Outcome and cost">
        <Facts facts={outcomeFacts(manifest)} />
      </Card>
      <Card title="Software">
        <Facts facts={software} />
      </Card>
    </>
  );
}

/** All of the manifest but its paragraph. What the campaign itself tells is there at once, since the rest reads every result. */
export function Settings({ campaign }: { campaign: Campaign }) {
  const { data: manifest, error } = useJson<Manifest>(`/campaigns/${campaign.id}/report`, {
    version: unfinished(campaign) === 0 ? JSON.stringify([campaign.counts, campaign.gpu_hours]) : campaign.state,
    every: campaign.state === "active" && 10_000,
  });
  const params = Object.entries(campaign.effective_params).map(
    ([name, value]): Fact => [
      name,
      <Text key={name} value={name in campaign.params ? value : `${plain(value)} (default)`} />,
    ],
  );
  return (
    <div className="columns from-top settings">
      <div className="stack loose">
        <Card title="Submission">
          <Facts facts={submissionFacts(campaign, manifest)} />
        </Card>
        {manifest?.input && (
          <Card title="Prompts">
            <Tree values={manifest.input} />
          </Card>
        )}
      </div>
      <div className="stack loose">
        <Card title="Parameters">
          {params.length > 0 ? <Facts facts={params} /> : <p className="muted">The engine’s defaults.</p>}
        </Card>
        <Problem error={error} />
        {manifest && <Recorded manifest={manifest} />}
      </div>
    </div>
  );
}
