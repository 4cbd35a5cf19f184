"""Site profiles and job scripts, with no SLURM."""

import dataclasses
import os
import subprocess

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from typer.testing import CliRunner

import hpcsim
from hpcsim.cli.app import app
from hpcsim.errors import InputError
from hpcsim.launching import Library
from hpcsim.slurm import Site, plugin, scripts, site, sites, software


@pytest.fixture(autouse=True)
def own_profiles(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.delenv("HPCSIM_SITE", raising=False)


def directives(job):
    return [line.removeprefix("#SBATCH ") for line in job.script.splitlines() if line.startswith("#SBATCH")]


def test_a_dry_run_prints_both_scripts_and_changes_nothing(tmp_path):
    arguments = ["submit", "melting-quick", "-o", str(tmp_path / "out"), "--site", "gpu", "--nodes", "3"]
    result = CliRunner().invoke(app, [*arguments, "--dry-run"])
    assert result.exit_code == 0 and not list(tmp_path.iterdir())
    for text in (
        "#!/bin/bash",
        "#SBATCH --nodes=3",
        "--gres=gpu:1",
        "HPCSIM_DEVICE=cuda",
        "--kill-on-bad-exit",
    ):
        assert result.stdout.count(text) == 2
    assert result.stdout.index("-m hpcsim simulate") < result.stdout.index("-m hpcsim learn")


def test_own_profiles_are_found_by_name_and_stages_can_differ(tmp_path, monkeypatch):
    site.own_folder().mkdir(parents=True)
    text = 'account = "lab"\nmodules = ["gcc/12"]\nnodes = 8\n[learn]\nnodes = 1\ngpus_per_node = 4\n'
    (site.own_folder() / "mine.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    monkeypatch.setenv("HPCSIM_SITE", "mine")
    assert set(sites()) == {"cpu", "gpu", "cray", "openmpi", "mine"}
    simulate, learn = hpcsim.submit("melting-quick", tmp_path, dry_run=True, time="1-0")
    assert {"--account=lab", "--nodes=8", "--ntasks-per-node=1", "--time=1-0"} <= set(directives(simulate))
    assert {"--account=lab", "--nodes=1", "--ntasks-per-node=4", "--gres=gpu:4"} <= set(directives(learn))
    assert "module load gcc/12" in learn.script and "HPCSIM_DEVICE=cpu" in simulate.script


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('partiton = "a"', "did you mean 'partition'"),
        ('partition = "a\\necho"', "one word"),
        ('options = ["--comment=a\\necho"]', "one long sbatch option"),
        ('options = ["--array=1-3"]', "all of the work"),
        ('options = ["--job-name=mine"]', "by their names"),
        ("nodes = 0", "nodes = 0"),
        ('memory = "64"', "a unit"),
        ('time = "4h"', "04:00:00"),
        ('time = "2:00"', "no time for work"),
        ("time = 04:00:00", "valid string"),
        ('launcher = ["srun --mpi=pmix"]', "each word on its own"),
        ("learn = 1", "must be a table"),
        ("nodes =", "not valid TOML"),
    ],
)
def test_a_mistake_in_a_profile_is_named(tmp_path, text, message):
    (tmp_path / "site.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        hpcsim.submit("melting-quick", tmp_path / "out", site=tmp_path / "site.toml", dry_run=True)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("option", "device"),
    [
        ("--gres=gpu:a100:4", "cuda"),
        ("--gres=lscratch:10,gpu:1", "cuda"),
        ("--gpus=1", "cuda"),
        ("--gpus-per-node=h100:2", "cuda"),
        ("--tres-per-task=gres/gpu:1", "cuda"),
        ("--gres=lscratch:10", "cpu"),
        ("--constraint=gpu", "cpu"),
    ],
)
def test_gpus_that_are_asked_for_in_a_sites_own_way_are_used(tmp_path, option, device):
    for job in hpcsim.submit("melting-quick", tmp_path, options=[option], dry_run=True):
        assert f"HPCSIM_DEVICE={device}" in job.script


def test_an_unknown_site_or_stage_is_explained(tmp_path):
    with pytest.raises(InputError, match="did you mean 'gpu'"):
        hpcsim.submit("melting-quick", tmp_path / "out", site="gpus", dry_run=True)
    with pytest.raises(InputError, match="simulate or learn"):
        hpcsim.submit("melting-quick", tmp_path / "out", only="train", dry_run=True)


@pytest.mark.parametrize(
    ("limit", "seconds"),
    [("90", 5400), ("4:30", 270), ("1:02:03", 3723), ("2-3", 183600), ("1-0:5", 86700), ("1-1:1:1", 90061)],
)
def test_time_limits_are_read_as_slurm_reads_them(limit, seconds):
    assert site.seconds(limit) == seconds


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1))
@example("a b'c\"d $(echo x) `echo y` $HOME ;&|*\\ {{ 1 }} %j\n#SBATCH --nodes=9")
def test_paths_reach_the_ranks_as_text(text):
    printer = Site(launcher=["printf", r"%s\0"], python=text)
    script = scripts.script("simulate", printer, f"/{text}/study", f"/{text}")
    printed = subprocess.run(["bash", "-c", script], capture_output=True, check=True).stdout
    words = printed.partition(b"\n")[2].split(b"\0")
    expected = [text, "-m", "hpcsim", "simulate", f"/{text}/study", "-o", f"/{text}", ""]
    assert words == [os.fsencode(word) for word in expected]


@pytest.mark.parametrize(
    ("work", "restarts", "status", "requeued"),
    [
        ("exit 0", 0, 0, False),
        ("exit 1", 0, 1, False),
        ("trap 'exit 0' USR1; WARN", 0, 0, False),
        ("trap 'sleep 0.1; exit 75' USR1; WARN", 0, 75, True),
        ("WARN", 1, 138, True),
        ("trap 'trap \"exit 75\" USR1' USR1; WARN", 0, 75, True),  # The first warning goes unheeded.
        ("trap 'exit 75' USR1; WARN", 2, 75, False),
    ],
)
def test_only_work_that_the_time_limit_cut_short_is_requeued(tmp_path, work, restarts, status, requeued):
    work = work.replace("WARN", "sleep 0.2; kill -USR1 $PPID; for _ in {1..1200}; do sleep 0.05; done")
    stand_in = 'scontrol() { echo "scontrol $*"; }; sleep() { command sleep 0.5; }'
    profile = Site(launcher=["bash", "-c", work], setup=[stand_in], max_requeues=2)
    script = scripts.script("learn", profile, tmp_path, tmp_path)
    environment = {**os.environ, "SLURM_JOB_ID": "7", "SLURM_RESTART_COUNT": str(restarts)}
    process = subprocess.run(["bash", "-c", script], env=environment, capture_output=True, text=True)
    assert (process.returncode, "scontrol requeue 7" in process.stdout) == (status, requeued)


@pytest.mark.parametrize("name", ["cpu", "gpu", "cray", "openmpi"])
@pytest.mark.parametrize("rehearse", [False, True])
def test_the_shipped_profiles_make_valid_scripts(tmp_path, name, rehearse):
    for job in hpcsim.submit("melting-quick", tmp_path, site=name, rehearse=rehearse, dry_run=True):
        subprocess.run(["bash", "-n"], input=job.script, text=True, check=True)
        assert ("-m hpcsim doctor" in job.script) == rehearse


def test_stages_with_other_resources_are_rehearsed_apart(tmp_path):
    (tmp_path / "site.toml").write_text("nodes = 8\n[learn]\nnodes = 1\ngpus_per_node = 4\n")
    first, second = hpcsim.submit(
        "melting-quick", tmp_path, site=tmp_path / "site.toml", rehearse=True, dry_run=True
    )
    assert {"--nodes=8", "--time=00:10:00"} <= set(directives(first)) and "--gres=gpu:4" in directives(second)
    assert first.script.endswith(" --for simulate\n") and second.script.endswith('"$out" --for melting\n')


@pytest.mark.parametrize(
    ("name", "bundled", "default", "chosen"),
    [
        ("MPICH", False, "cray_shasta", "cray_shasta"),
        ("MPICH", False, "pmix", "pmix"),
        ("MPICH", True, "pmix", "pmi2"),
        ("Open MPI", True, "pmi2", "pmix"),
        ("Open MPI", False, "none", "pmix"),
        ("Open MPI", False, "pmi2", "pmix"),  # Version 5 would start each task alone.
        ("Open MPI", False, "pmix_v4", "pmix_v4"),
        ("Intel MPI", False, "(null)", "pmi2"),
    ],
)
def test_a_sites_default_plugin_holds_for_its_own_mpi(name, bundled, default, chosen):
    assert plugin.choose(Library(name, "5.0", bundled), default) == chosen


@pytest.mark.parametrize(
    ("absent", "message"),
    [
        ("mpi", "MPI does not load"),
        ("cupy", "CuPy is missing"),
        ("torch", "needs torch"),
        ("torch_has_cuda", "CPU build"),
    ],
)
def test_missing_software_is_named_unless_a_module_may_bring_it(tmp_path, absent, message):
    everything = software.Software(mpi=True, mpio=True, cupy=True, torch=True, torch_has_cuda=True)
    lacking = dataclasses.replace(everything, **{absent: False})
    with pytest.raises(InputError, match=message):
        software.refuse_what_it_lacks(lacking, "learn", Site(gpus_per_node=2), tmp_path, networks=True)
    software.refuse_what_it_lacks(everything, "learn", Site(gpus_per_node=2), tmp_path, networks=True)
    software.refuse_what_it_lacks(
        lacking, "learn", Site(gpus_per_node=2, modules=["a"]), tmp_path, networks=True
    )
