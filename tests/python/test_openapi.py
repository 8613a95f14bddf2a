"""The Python package and the dashboard are held against the server's OpenAPI document."""

import inspect
import os
import re
import shutil
import subprocess

import pytest

import promptherd
from harness import BIN, ROOT, Herd
from promptherd.submission import CAMPAIGN_KEYWORDS, KEYWORDS, READING_KEYWORDS


def test_each_field_of_a_submission_is_a_keyword(herd: Herd) -> None:
    record = herd.serve().record
    reply = herd.session.get(record["url"] + "/openapi.json", headers={"Authorization": f"Bearer {record['token']}"})
    schemas = reply.json()["components"]["schemas"]
    assert set(CAMPAIGN_KEYWORDS) == set(schemas["CampaignOptions"]["properties"])
    # The prompts are the first argument and are always uploaded. Their format goes with the upload.
    fields = {*schemas["PromptSource"]["properties"], "input_format", "template_file", "from_campaign"}
    assert {*READING_KEYWORDS, "prompts", "upload", "path", "from"} == fields


def test_the_signature_and_the_manual_agree_with_the_keywords() -> None:
    keywords = set(KEYWORDS)
    assert set(inspect.signature(promptherd.Client.submit).parameters) - keywords == {
        *("self", "prompts", "key", "options")
    }
    table = (ROOT / "docs/python.md").read_text().partition("| Keyword |")[2].partition("\n\n")[0]
    assert keywords - set(re.findall(r"`(\w+)[`=]", table)) == set()


@pytest.mark.skipif(not shutil.which("npm"), reason="The dashboard's tools need Node.js.")
def test_the_dashboards_types_are_up_to_date() -> None:
    subprocess.run([ROOT / "scripts/npm-install", ROOT / "web"], check=True)
    environment = os.environ | {"PROMPTHERD_TEST_BIN": str(BIN.absolute())}
    command = ["node", ROOT / "web/generate.ts", "--check"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stderr
