"""`tremula mpi`, on both kinds of MPI. What it must print is what one process prints without it.

`EXCHANGES` in the environment is the path of the example that holds random exchanges to a model.
"""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import pytest

TREMULA = str(Path(sys.executable).with_name("tremula"))
SCENARIOS = (sys.executable, "-u", str(Path(__file__).with_name("scenarios.py")))
EXCHANGES = (os.environ["EXCHANGES"], "150")
FAMILIES = ("openmpi", "mpich")
PATIENCE = 300


def on(family: str, ranks: int, *command: str) -> tuple[str, ...]:
    # Open MPI otherwise adds its own remarks to a failure.
    quiet = ("--quiet",) if family == "openmpi" else ()
    return (f"mpirun.{family}", *quiet, "-n", str(ranks), TREMULA, "mpi", *command)


@cache
def run(*command: str, status: int = 0) -> tuple[str, str]:
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, check=False, input="")
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout, done.stderr


@pytest.mark.parametrize(("family", "ranks"), [("openmpi", 1), ("openmpi", 2), ("openmpi", 3), ("mpich", 3)])
def test_random_exchanges_keep_to_the_model_and_to_their_cycles(family: str, ranks: int) -> None:
    assert run(*on(family, ranks, *EXCHANGES)) == run(*EXCHANGES)


@pytest.mark.parametrize(("family", "ranks"), [("openmpi", 3), ("mpich", 2)])
def test_nothing_depends_on_the_number_of_ranks(family: str, ranks: int) -> None:
    assert run(*on(family, ranks, *SCENARIOS)) == run(*SCENARIOS)


def test_what_cannot_cross_ranks_is_named() -> None:
    assert run(*on("openmpi", 2, *SCENARIOS, "refusals"))[0].count("cannot work across MPI ranks") == 4


def test_a_superstep_takes_one_reduction_and_one_message_for_each_pair() -> None:
    table = run(*on("mpich", 2, "--usage", *SCENARIOS, "traffic"))[1].splitlines()[1:]
    # Ten runs of three supersteps. Each run has a reduction at its end, and none before its first.
    assert [[int(row.split()[column]) for column in (0, 3, 5)] for row in table] == [[0, 30, 30], [1, 30, 30]]


@pytest.mark.parametrize("family", FAMILIES)
def test_the_job_ends_as_its_program_does(family: str) -> None:
    assert run(*on(family, 2, "sh", "-c", "echo once; exit 7"), status=7) == ("once\n", "")
    missing = run(*on(family, 2, "./absent"), status=1)[1]
    assert missing.count("cannot run ./absent") == 1


def test_a_launcher_of_the_wrong_family_does_not_run_the_program_twice() -> None:
    printed, error = run("env", "TREMULA_MPI=mpich", *on("openmpi", 2, "echo", "ran"), status=1)
    assert (printed, error.count("MPI does not join them")) == ("", 1)


def descendants(process: int) -> list[int]:
    lists = Path(f"/proc/{process}/task").glob("*/children")
    children = [int(child) for path in lists for child in path.read_text().split()]
    return [one for child in children for one in (child, *descendants(child))]


def is_running(process: int) -> bool:
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@contextmanager
def spinning(family: str, said: list[str]) -> Iterator[dict[str, int]]:
    """The processes of a job that never ends by itself. Afterwards it must have, with what it `said`."""
    command, pipe = on(family, 3, *SCENARIOS, "endless"), subprocess.PIPE
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, text=True) as job:
        try:
            assert any(line.startswith("spinning") for line in job.stdout or ())
            everyone = descendants(job.pid)
            ranks = [one for one in everyone if Path(f"/proc/{one}/comm").read_text() == "tremula\n"]
            first = next(one for one in ranks if descendants(one))
            other = next(one for one in ranks if one != first)
            yield {"launcher": job.pid, "first": first, "other": other, "program": descendants(first)[0]}
            said += job.communicate(timeout=PATIENCE)
        finally:
            job.terminate()
    assert job.returncode != 0
    deadline = time.monotonic() + PATIENCE
    while any(map(is_running, everyone)):
        assert time.monotonic() < deadline, "a process has outlived its job"
        time.sleep(0.01)


@pytest.mark.parametrize(
    ("family", "victim", "number", "words"),
    [
        ("mpich", "launcher", signal.SIGINT, "Ctrl-C"),
        ("openmpi", "launcher", signal.SIGINT, "Ctrl-C"),
        ("openmpi", "other", signal.SIGKILL, "a rank has died"),
        ("mpich", "first", signal.SIGKILL, "BAD TERMINATION"),
        ("mpich", "program", signal.SIGKILL, "was ended by signal: 9"),
    ],
)
def test_a_signal_ends_everything_with_one_message(family: str, victim: str, number: int, words: str) -> None:
    said: list[str] = []
    with spinning(family, said) as processes:
        os.kill(processes[victim], number)
    ours = [line for line in "".join(said).splitlines() if not line.startswith("[mpiexec")]
    assert sum(words in line for line in ours) == 1, said
    assert said[1].count("tremula:") + said[1].count("error[") <= 1, said
