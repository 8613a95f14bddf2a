// The fields of a submission, as the running server's OpenAPI document describes them.
import { queryOptions, useQuery } from "@tanstack/react-query";
import { getOpenApi } from "./client.ts";

export interface Field {
  key: string;
  label: string;
  help: string;
  /** The kind `other` needs a control of its own. */
  kind: "text" | "texts" | "integer" | "number" | "duration" | "boolean" | "other";
  /** Whether it gives the prompts or says how they are read. */
  isReading: boolean;
  choices?: string[];
}

interface Property {
  title: string;
  description: string;
  type?: string[];
  enum?: (string | null)[];
  allOf?: { $ref: string }[];
}

type Schemas = Record<"PromptSource" | "CampaignOptions", { properties: Record<string, Property> }>;

function kindOf({ type = [], allOf }: Property): Field["kind"] {
  if (allOf) return allOf[0]?.$ref === "#/components/schemas/Duration" ? "duration" : "other";
  if (type.includes("array")) return "texts";
  if (type.includes("string")) return "text";
  return (["integer", "number", "boolean"] as const).find((kind) => type.includes(kind)) ?? "other";
}

function fieldsIn(schemas: Schemas): Field[] {
  return (["PromptSource", "CampaignOptions"] as const).flatMap((name) =>
    Object.entries(schemas[name].properties).map(([key, property]) => ({
      key,
      label: property.title,
      help: property.description,
      kind: kindOf(property),
      isReading: name === "PromptSource",
      choices: property.enum?.filter((choice) => choice !== null),
    })),
  );
}

export const fieldsQuery = queryOptions({
  queryKey: ["openapi.json"],
  queryFn: async ({ signal }) =>
    fieldsIn((await getOpenApi<{ components: { schemas: Schemas } }>(signal)).components.schemas),
  refetchOnWindowFocus: false,
});

export const useSubmissionFields = () => useQuery(fieldsQuery);
