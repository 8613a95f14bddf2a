"""What the tests of intake share."""

import csv
import io
import subprocess

import openpyxl

from harness import PUPPET


def upload(herd, name, content):
    content = content.encode() if isinstance(content, str) else content
    return herd.request("POST", "/uploads", params={"name": name}, data=content).json()["id"]


def preview(herd, name, content, **options):
    return herd.post("/previews", upload=upload(herd, name, content), **options)


def refusal(herd, name=None, content=None, route="/campaigns", **options):
    body = {"upload": upload(herd, name, content)} if name else {}
    if route == "/campaigns":
        body["command"] = PUPPET
    response = herd.request("POST", route, json=body | options)
    assert response.status_code == 400, response.text
    return response.json()["detail"]


def stored(herd, **body):
    """All the prompts of a submission, as the JSONL export gives them."""
    campaign = "/campaigns/" + herd.post("/campaigns", command=PUPPET, **body)["id"]
    results = herd.results(campaign)
    assert herd.request("DELETE", campaign).status_code == 204
    return results


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return text.getvalue()


def as_zstd(content, *options):
    return subprocess.run(["zstd", "-c", *options], input=content, capture_output=True, check=True).stdout


def as_xlsx(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    saved = io.BytesIO()
    book.save(saved)
    return saved.getvalue()
