"""A home on AFS, as far as a stand-in shows it."""

import getpass
import json
import time

import pytest

from harness import PUPPET, read_lines, wait_until
from stand_ins.afs import put_on_afs, token_expired

# Anyone may list the names, as in a user's folder at many sites.
CLOSED = f"system:administrators rlidwka\nsystem:anyuser l\n{getpass.getuser()} rlidwka"


@pytest.mark.parametrize("command", ["serve", "jobs"])
def test_a_home_that_others_can_read_is_refused_before_it_has_a_token(herd, command):
    put_on_afs(herd, CLOSED + "\nsystem:authuser rl")
    message = herd.refusal(command)

    assert "lets others in (system:authuser rl)" in message
    assert {path.name for path in herd.home.iterdir()} <= {"server.log"}

    herd.shell("sh", "-c", next(line for line in message.splitlines() if "fs setacl" in line))
    assert herd.serve().items("/jobs") == []


def test_an_open_folder_inside_a_closed_home_is_refused(herd):
    put_on_afs(herd, CLOSED)
    (herd.home / "jobs").mkdir(parents=True)
    (herd.home / "jobs/.acl").write_text(CLOSED + "\nlab:friends li\n")

    assert f"{herd.home}/jobs is on AFS" in herd.refusal("serve")


def test_a_home_whose_list_cannot_be_read_is_refused(herd):
    put_on_afs(herd, CLOSED)
    (herd.folder / ".acl").unlink()

    assert "`fs listacl` does not show that (fs: Invalid argument" in herd.refusal("serve")


def test_another_program_called_fs_means_nothing(herd):
    herd.write("fs", "#!/bin/sh\necho 'Normal rights:'; echo '  everyone rl'\n").chmod(0o755)
    herd.env["PATH"] = f"{herd.folder}:{herd.env['PATH']}"

    assert herd.serve().items("/jobs") == []


def test_an_expired_token_is_an_outage_that_names_kinit_and_charges_nobody(herd):
    put_on_afs(herd, CLOSED)
    herd.configure(f"[server]\nlease_timeout = '2s'\n[pools.local]\nscratch = {json.dumps(str(herd.folder))}")
    prompts = ["wait gate", *(f"file {n}" for n in range(20))]
    herd.write("prompts.txt", "\n".join(prompts))
    record = herd.serve().record
    run = herd.start("run", "prompts.txt", "--command", PUPPET, "--max-attempts", 1, "--out", "out")
    wait_until(lambda: "wait gate" in herd.calls())

    def call(method, path, **options):
        headers = {"Authorization": f"Bearer {record['token']}"}
        return herd.session.request(method, f"{record['url']}/api/v1{path}", headers=headers, **options)

    with token_expired(herd):
        herd.open_gate()
        wait_until(lambda: "`kinit`" in call("GET", "/campaigns/c1").text)
        for refused in (
            call("POST", "/campaigns/c1/pause"),
            call("POST", "/uploads", data=b"x"),
            call("GET", "/jobs/j1/log"),
        ):
            assert refused.status_code == 507
            assert f"`kill {record['pid']}`" in refused.json()["detail"]
        assert "run `kinit` and `aklog`" in herd.refusal("status")
        time.sleep(3)  # Longer than a lease, and than the server waits to renew its hold on the home.

    assert run.wait() == 0, run.stderr.read()
    assert herd.record == record
    assert {(row["state"], row["attempts"]) for row in read_lines(herd.folder / "out/results.jsonl")} == {("done", 1)}
    assert herd.calls() == ["<load>", *prompts]
