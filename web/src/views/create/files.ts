// The files of a draft: choosing them, and uploading them.
import { post, request } from "../../api/client.ts";
import { Refusal } from "../../api/http.ts";
import { randomKey } from "../../api/session.ts";
import { countOf } from "../../format.ts";
import { withQuery } from "../../route.ts";
import { createStore } from "../../store.ts";
import { attachedColumn } from "./body.ts";
import { type ChosenFile, type Draft, draft, edit, hasTable, tableKeys } from "./draft.ts";
import { createKeptStore } from "./kept.ts";

/** A file with its name, which has the folders that it was found in. */
export type Named = [name: string, file: File];

const mostFiles = 10_000;
const tableEnding = /\.(txt|csv|tsv|tab|json|jsonl|ndjson|xlsx|xlsm|pq|parquet|arrow|feather|ipc)(\.(gz|zstd?))?$/i;
const pictureEnding = /\.(png|jpe?g|gif|webp|bmp|tiff?)$/i;
// What people and `datasets` put beside their data.
const notes = /(^|\/)(_.*|(readme|licen[sc]e)(\.\w+)?|dataset_infos?\.json|state\.json)$/i;

const isAttachment = ([name, { type }]: Named) =>
  !tableEnding.test(name) && (pictureEnding.test(name) || /^(image|audio|video)\/|^application\/pdf$/.test(type));

/** By the chosen file's key. A reload loses these, */
const contents = new Map<string, File>();
/** and keeps the ids of their uploads. */
const uploads = createKeptStore<Record<string, string>>("uploads", {});

/** How many of the draft's files are yet to be uploaded. */
export const filesLeft = createStore(0);

/** Without a table, the options for reading one are dropped. */
const valuesThatHold = (form: Draft) =>
  Object.fromEntries(Object.entries(form.values).filter(([key]) => hasTable(form) || !tableKeys.includes(key)));

/** Of a folder, it takes those that hold prompts or can be attached. One of the same name is replaced. */
export function addFiles(found: Named[], folder = ""): void {
  const isData = (each: Named) => isAttachment(each) || (tableEnding.test(each[0]) && !notes.test(each[0]));
  const taken = found.filter((each) => !each[0].includes("/") || (!each[0].includes("/.") && isData(each)));
  if (taken.length === 0 && folder)
    throw new Error(`the folder “${folder}” has no pictures, and no file of prompts such as .csv or .jsonl.`);
  const form = draft.get();
  const added = taken.map((each): ChosenFile => {
    const key = randomKey();
    contents.set(key, each[1]);
    return { key, name: each[0], size: each[1].size, isAttachment: isAttachment(each) };
  });
  const files = [...new Map([...form.files, ...added].map((file) => [file.name, file])).values()];
  if (files.length > mostFiles)
    throw new Error(`the form takes ${countOf(mostFiles, "file")}. Give more to \`promptherd run\`.`);
  files.sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
  const values = valuesThatHold(form);
  // A template that came with the original is about its prompts, and text that was typed is what to ask of the pictures.
  if (form.source === "again" && values.template === form.original?.values.template) values.template = "";
  if (files.every((file) => file.isAttachment)) values.template ||= form.pasted;
  if (added.length > 0) edit({ source: "given", files, values });
}

export function removeFiles(gone: ChosenFile[]): void {
  const keys = new Set(gone.map(({ key }) => key));
  const form = { ...draft.get(), files: draft.get().files.filter(({ key }) => !keys.has(key)) };
  edit({ files: form.files, values: valuesThatHold(form) });
}

async function filesIn(entry: FileSystemEntry): Promise<Named[]> {
  if (entry.isFile) {
    const file = await new Promise<File>((resolve, reject) => (entry as FileSystemFileEntry).file(resolve, reject));
    return [[entry.fullPath.slice(1), file]];
  }
  const reader = (entry as FileSystemDirectoryEntry).createReader();
  const next = () => new Promise<FileSystemEntry[]>((resolve, reject) => reader.readEntries(resolve, reject));
  const found: Named[] = [];
  for (let some = await next(); some.length > 0; some = await next())
    found.push(...(await Promise.all(some.filter(({ name }) => !name.startsWith(".")).map(filesIn))).flat());
  return found;
}

/** Call it within the event of the drop, after which a browser tells nothing more. */
export async function addDropped({ items }: DataTransfer): Promise<void> {
  const dropped = [...items].map((item) => ({ entry: item.webkitGetAsEntry(), file: item.getAsFile() }));
  const found = dropped.map(async ({ entry, file }): Promise<Named[]> => {
    if (!entry?.isDirectory) return file ? [[file.name, file]] : [];
    return filesIn(entry).catch(() => {
      throw new Error(`the folder “${entry.name}” cannot be read. Choose the files in it.`);
    });
  });
  addFiles((await Promise.all(found)).flat(), dropped.find(({ entry }) => entry?.isDirectory)?.entry?.name);
}

/** A browser refuses to read a file that has changed, and reports that as it does a server that is away. */
async function expectUnchanged({ key, name }: ChosenFile): Promise<void> {
  try {
    await contents.get(key)?.slice(0, 1).arrayBuffer();
  } catch {
    throw new Error(`“${name}” has been changed or moved since it was chosen, or is a folder. Choose it again.`);
  }
}

export const expectAllUnchanged = (files: ChosenFile[]) => Promise.all(files.map(expectUnchanged));

export async function uploadContent(name: string, body: BodyInit, signal: AbortSignal, format = ""): Promise<string> {
  const reply = await request(withQuery("/uploads", { name, format }), { method: "POST", body, signal });
  return (await reply.json()).id;
}

async function uploadFile(file: ChosenFile, signal: AbortSignal): Promise<string> {
  const content = contents.get(file.key);
  if (!content) throw new Error(`“${file.name}” had not been uploaded when the page was reloaded. Choose it again.`);
  await expectUnchanged(file);
  return uploadContent(file.name, content, signal).catch(async (error: Error) => {
    if (!(error instanceof Refusal)) await expectUnchanged(file);
    throw error;
  });
}

/** Returns the id of one upload that has them all. Each file is sent once, however often the list changes. */
export async function uploadFiles(files: ChosenFile[], format: string, signal: AbortSignal): Promise<string> {
  const ids = uploads.get();
  const left = files.filter(({ key }) => !ids[key]);
  const work = async () => {
    for (let file = left.shift(); file; file = left.shift()) {
      filesLeft.set(left.length + 1);
      ids[file.key] = await uploadFile(file, signal);
    }
  };
  // A browser opens only six connections to a server.
  await Promise.all([work(), work(), work()]).finally(() => {
    left.length = 0;
    filesLeft.set(0);
  });

  const tables = files.filter((file) => !file.isAttachment);
  const attached = files.filter((file) => file.isAttachment);
  const parts = tables.map(({ key }) => ids[key] ?? "");
  if (files.length === 1 && parts[0] && !format) return parts[0];
  let name = tables.length === 1 ? tables[0]?.name : `the ${countOf(tables.length, "file")}`;
  if (tables.length === 0) {
    name = "the chosen files";
    const rows = attached.map((file) => JSON.stringify({ [attachedColumn]: file.name }));
    parts.push(await uploadContent(name, rows.join("\n"), signal, "jsonl"));
  }
  const attachments = attached.map(({ key }) => ids[key]);
  const whole = { uploads: parts, attachments, name, format: (tables.length > 0 && format) || null };
  return (await post<{ id: string }>("/uploads/join", whole)).id;
}
