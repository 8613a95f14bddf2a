import contextlib
import subprocess

from harness import Herd, wait_until
from stand_ins.gpus import StandInGpus


def test_promtool_finds_no_fault_in_any_family(tmp_path):
    with contextlib.closing(Herd(tmp_path)) as herd:
        StandInGpus(herd).change(0, name='a "quoted" \\ name} 1\nup 0')
        herd.serve().submit(["a", "wait gate"], name='say "cheese" \\ 🐈')
        families = ("gpu_power_watts", "gpu_engine_peak_memory_bytes", "campaign_energy_joules")
        text = wait_until(lambda: (text := herd.metrics()) and all(name in text for name in families) and text)

    check = subprocess.run(["promtool", "check", "metrics"], input=text, capture_output=True, text=True)
    assert (check.returncode, check.stdout + check.stderr) == (0, "")
