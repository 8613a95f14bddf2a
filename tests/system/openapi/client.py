"""Sends Schemathesis's cases, keeps them harmless, and holds each reply against the document."""

import contextlib
import itertools
import json

import requests
import schemathesis
from jsonschema import Draft202012Validator
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from system.openapi.population import HOOK, engine_of

CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]
CONFIG = {
    "generation": {"with-security-parameters": False},  # test_access.py tries the tokens.
    "checks": {"negative_data_rejection": {"expected-statuses": ["4xx"]}},
}
# What the server would run, fetch, read or write.
POTENT_KEYS = ("command", "script", "outputs", "model", "inputs", "cwd", "url", "folder", "path")
MAX_PROMPTS = 20
WORKER_ROUTES = "/api/v1/worker/"  # They are lenient on purpose, so what they accept is not checked.


def drop_potent(options):
    for key in POTENT_KEYS:
        options.pop(key, None)


def pin_engine(options, herd):
    drop_potent(options)
    options |= engine_of(herd)
    pin_hooks(options)


def pin_hooks(options):
    if isinstance(options.get("notify"), dict):
        drop_potent(options["notify"])
        options["notify"]["command"] = HOOK


def make_harmless(case, herd):
    """Replaces what the server would act on, and what would take long."""
    name, body = case.operation.definition.raw["operationId"], case.body
    if name == "getCampaign" and "wait" in (case.query or {}):
        case.path_parameters["id"] = "c1"  # It has ended, so it is not waited for.
    if not isinstance(body, dict):
        return
    if name in ("submitCampaign", "previewPrompts"):
        pin_engine(body, herd)
    if name == "appendPrompts":
        drop_potent(body)
    if name == "createBatch":
        drop_potent(body)
        if not isinstance(body.get("campaign"), dict):
            body["campaign"] = {}
        pin_engine(body["campaign"], herd)
    if name == "replaceHooks":
        drop_potent(body)
        pin_hooks(body)
    if name in ("submitCampaign", "previewPrompts", "appendPrompts") and body.keys() & {"recipe", "repeat", "sweep"}:
        body["limit"] = MAX_PROMPTS
    if name == "syncWorker" and isinstance(body.get("want"), (int, float)):
        body["want"] = 0  # Or the reply would wait for work.


class GuardedSession(requests.Session):
    """Looks at the very bytes that are about to leave, in case `make_harmless` has missed something."""

    guarded = False

    def __init__(self, herd):
        super().__init__()
        self.trust_env = False
        self.allowed = [*engine_of(herd).items(), ("command", HOOK)]

    def send(self, request, **options):
        if self.guarded and request.path_url.endswith(("/campaigns", "/previews", "/prompts", "/hooks", "/batches")):
            with contextlib.suppress(TypeError, ValueError):
                self.check(json.loads(request.body))
        return super().send(request, **options)

    def check(self, body):
        if isinstance(body, dict):
            assert all((key, body[key]) in self.allowed for key in POTENT_KEYS if key in body), body
            self.check(body.get("notify"))
            self.check(body.get("campaign"))


def undescribed_keys(value, schema, document):
    """The document lets replies gain keys, but today's must all be in it."""
    parts, properties, items, others = [schema], {}, {}, {}
    for part in parts:
        parts += part.get("allOf", []) + ([resolve(part, document)] if "$ref" in part else [])
        properties |= part.get("properties", {})
        items, others = part.get("items", items), part.get("additionalProperties", others)
    if isinstance(value, list):
        return [key for item in value for key in undescribed_keys(item, items, document)]
    if not isinstance(value, dict):
        return []
    found = [key for key in value if properties and key not in properties]
    return found + [
        key for name in value for key in undescribed_keys(value[name], properties.get(name, others), document)
    ]


def resolve(value, document):
    if "$ref" not in value:
        return value
    section, name = value["$ref"].split("/")[2:]
    return document["components"][section][name]


class Client:
    def __init__(self, herd, known):
        self.herd, self.known, self.document = herd, known, herd.openapi()
        config = schemathesis.Config.from_dict(CONFIG)
        self.schema = schemathesis.openapi.from_dict(json.loads(json.dumps(self.document)), config=config)
        operations = [result.ok() for result in self.schema.get_all_operations()]
        self.operations = {operation.definition.raw["operationId"]: operation for operation in operations}
        assert len(self.operations) == len(operations)
        self.answered = set()  # The operations that have had a reply of success.
        self.sessions = itertools.count()
        self.session = GuardedSession(herd)
        self.job_token = json.loads((herd.home / "jobs/j1/ticket.json").read_text())["token"]

    def close(self):
        self.session.close()

    def real_path(self, operation):
        ids = {"/api/v1/jobs": "j1", "/v1/files": self.known["file"], "/v1/batches": self.known["batch"]}
        values = {"id": ids.get(operation.path.partition("/{")[0], "c1"), "index": 0, "other": "c2"}
        values["cause"] = self.known["cause"]
        values["sha256"] = self.known["attachment"]
        values["name"] = "local" if "/pools/" in operation.path else "00000000_cat.png"
        return {name: value for name, value in values.items() if f"{{{name}}}" in operation.path}

    def name_real_things(self, case):
        """Takes a generated body past the first refusals, which no schema can express."""
        name, body = case.operation.definition.raw["operationId"], case.body
        if not isinstance(body, dict):
            return
        if name in ("submitCampaign", "previewPrompts", "appendPrompts"):
            sources = [key for key in ("prompts", "recipe") if body.get(key)][:1] or ["upload"]
            body["upload"] = self.known["upload"]
            for key in {"prompts", "recipe", "upload", "from", "pool", "update"} - set(sources):
                body.pop(key, None)
        if name == "createBatch":
            body |= {"input_file_id": self.known["file"], "completion_window": "24h"}
        if name == "syncWorker":
            registration = {"protocol": 2, "session": str(next(self.sessions))}  # The last one may have left.
            body["worker"] = self.call("registerWorker", body=registration).json()["worker"]

    def can_be_malformed(self, operation):
        """Whether a query or a body can break its schema."""
        schemas = [parameter.definition["schema"] for parameter in operation.query]
        has_rules = any(schema not in ({}, {"type": "string"}) for schema in schemas)
        return has_rules or any(body.media_type != "application/octet-stream" for body in operation.body)

    def may_accept(self, case):
        """Whether the document allows its JSON body."""
        if case.operation.path.startswith(WORKER_ROUTES):
            return True
        schema = case.operation.definition.raw["requestBody"]["content"]["application/json"]["schema"]
        # A bad value in a batch's `campaign` fails the batch later.
        body = case.body | {"campaign": None} if case.operation.path == "/v1/batches" else case.body
        return Draft202012Validator(schema | {"components": self.document["components"]}).is_valid(body)

    def send(self, case, must_refuse=False):
        operation = case.operation
        for_workers = operation.path.startswith(WORKER_ROUTES)
        headers = {"Authorization": f"Bearer {self.job_token if for_workers else self.herd.record['token']}"}
        reply = case.call(self.herd.record["url"], self.session, headers, timeout=120)
        case.validate_response(reply, CHECKS + [checks.negative_data_rejection] * (must_refuse and not for_workers))
        described = resolve(operation.definition.raw["responses"][str(reply.status_code)], self.document)
        for kind, content in described.get("content", {}).items():
            if kind.endswith("json") and "schema" in content:
                unknown = undescribed_keys(reply.json(), content["schema"], self.document)
                assert not unknown, f"{operation.label} has {unknown}"
        if reply.status_code < 300:
            self.answered.add(operation.definition.raw["operationId"])
        return reply

    def call(self, name, path=None, status=None, **parts):
        """Sends a fixed example. It must succeed, unless it is to get `status`."""
        operation = self.operations[name]
        if "body" in parts:
            parts["media_type"] = operation.body[0].media_type
        reply = self.send(operation.Case(path_parameters=self.real_path(operation) | (path or {}), **parts))
        assert reply.status_code == status if status else reply.status_code < 300, reply.text
        return reply
