"""An existing batch script on a real Grid Engine."""

import shutil

from harness import read_lines
from stand_ins import FOLDER, OUTPUTS, SCRIPT, script_runs


def test_the_images_that_a_script_skipped_in_silence_are_drawn_again(herd):
    herd.configure('[pools.gpu]\nscheduler = "gridengine"\nqueue = "gpu.q"\ndevice = "cpu"\nmax_jobs = 2\n')
    prompts = [f'{"skip-once " * (n % 4 == 1)}cat {n}, "Sony α1" | it\'s $HOME, 1\\2' for n in range(15)]
    herd.write("prompts.txt", "\n".join(prompts))
    shutil.copy(FOLDER / "run.py", herd.folder)
    herd.cli("run", "prompts.txt", "--script", SCRIPT, "--outputs", OUTPUTS, "--chunk-size", "5", "--out", "out")

    results = read_lines(herd.folder / "out/results.jsonl")
    assert [(herd.folder / "out" / result["files"][0]).read_text() for result in results] == prompts
    assert [result["attempts"] for result in results] == [2 if n % 4 == 1 else 1 for n in range(15)]
    again = [[prompts[1]], [prompts[5], prompts[9]], [prompts[13]]]
    assert sorted(script_runs(herd)) == sorted([prompts[:5], prompts[5:10], prompts[10:], *again])
    assert len({run["job_id"] for run in read_lines(herd.folder / "runs.jsonl")}) == 6
