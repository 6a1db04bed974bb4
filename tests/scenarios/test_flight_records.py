"""`cudiag explain` on the dumps of PyTorch's flight recorder."""

import json
import os
import pickle
import random

import pytest
from cluster import isolated
from dumping import dump_from, program
from harness import PROGRAMS, TORCH_PYTHON, assert_origin

# Eight ranks: pairs that share a layer, and two halves that share experts.
GROUPS = {"10": [0, 1], "11": [2, 3], "12": [4, 5], "13": [6, 7], "20": [0, 1, 2, 3], "21": [4, 5, 6, 7]}
PAIR, HALF = 9000, 500  # how many collectives each kind of group has finished


def entry(name, group_id, number, operation, size=8, dtype="Float"):
    return {
        "process_group": (name, "a group"),
        "pg_id": group_id,
        "collective_seq_id": number,
        "profiling_name": f"nccl:{operation}",
        "input_sizes": [[size]],
        "input_dtypes": [dtype],
        "state": "scheduled",
        "retired": False,
        "is_p2p": False,
    }


def record(rank, finished=0, enqueued=2, **odd):
    """With only its unfinished entries. The counts are relative to where most ranks wait."""
    document = {"version": "2.10", "pg_config": {}, "pg_status": {}, "entries": []}
    own = [name for name, ranks in GROUPS.items() if rank in ranks]
    for group_id, (name, base, operation) in enumerate(zip(own, (PAIR, HALF), ("all_reduce", "all_to_all")), 1):
        document["pg_config"][name] = {"name": name, "desc": "a group", "ranks": str(GROUPS[name])}
        document["pg_status"][str(group_id)] = {
            "last_enqueued_collective": base + enqueued,
            "last_completed_collective": base + finished,
        }
        numbers = range(base + finished + 1, base + enqueued + 1)
        document["entries"] += [entry(name, group_id, number, operation, **odd) for number in numbers]
    return document


def write(machine, odd_ranks, encode=lambda document: pickle.dumps(document, 2), **oddity):
    (machine.folder / "dumps").mkdir()
    for rank in range(8):
        (machine.folder / f"dumps/rank_{rank}").write_bytes(
            encode(record(rank, **oddity) if rank in odd_ranks else record(rank))
        )


def explained(machine, *arguments):
    result = machine.cudiag("explain", "--format", "json", *arguments)
    assert result.status == 0, result.stderr
    return json.loads(result.stdout)


ENCODINGS = {
    "pickle 2": lambda document: pickle.dumps(document, 2),
    "pickle 5": lambda document: pickle.dumps(document, 5),
    "json": lambda document: json.dumps(document, indent=1).encode(),
}


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize(
    ("oddity", "words"),
    [
        ({"enqueued": 0}, "ranks 1, 6 are behind"),
        ({"finished": -3}, "the GPU of ranks 1, 6 stopped"),
        ({"finished": -3, "enqueued": 0}, "the GPU of"),
    ],
    ids=["host", "gpu", "both"],
)
def test_every_culprit_is_named_and_no_other(machine, encoding, oddity, words):
    write(machine, {1, 6}, ENCODINGS[encoding], **oddity)
    document = explained(machine, "dumps")
    (finding,) = document["findings"]
    assert (finding["cause"], finding["facts"]["culprit_ranks"], document["action"]) == (
        "collective-timeout",
        [1, 6],
        "retry",
    )
    assert words in finding["summary"]


def test_a_rank_with_another_type(machine):
    write(machine, {3}, dtype="BFloat16")
    document = explained(machine, "dumps")
    assert document["findings"][0]["summary"] == "rank 3 called all_reduce #9001 with BFloat16, and rank 2 with Float"
    assert document["action"] == "stop"


def test_a_rank_whose_file_is_cut_short_is_named_and_the_rest_are_read(machine):
    write(machine, set())
    file = machine.folder / "dumps/rank_5"
    file.write_bytes(file.read_bytes()[:200])
    document = explained(machine, "dumps")
    assert (document["findings"][0]["facts"]["culprit_ranks"], "cut short" in document["notes"][0]) == ([5], True)


def test_beside_the_log_its_fault_comes_first_and_its_timeout_goes(machine):
    write(machine, {6}, finished=-3)
    timeout = "[rank0]: [Rank 0] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=501, OpType=ALLTOALL)\n"
    (machine.folder / "log").write_text(timeout)
    (finding,) = explained(machine, "log", *machine.folder.glob("dumps/*"))["findings"]
    assert finding["facts"]["culprit_ranks"] == [6]
    (machine.folder / "log").write_text(
        "[rank6]: RuntimeError: CUDA error: an illegal memory access was encountered\n" + timeout
    )
    assert [one["cause"] for one in explained(machine, "dumps", "log")["findings"][:2]] == [
        "illegal-address",
        "collective-timeout",
    ]


def test_beside_a_core_dump_its_fault_comes_first(machine):
    dump = dump_from(machine, program(), "plain")
    write(machine, {6}, finished=-3)
    fault, wait = explained(machine, "dumps", dump)["findings"]
    assert (fault["origin"]["device_code"]["function"], wait["facts"]["culprit_ranks"]) == ("element", [6])


class MakesFolder:
    def __reduce__(self):
        return os.mkdir, ("made",)


@pytest.mark.parametrize(
    ("name", "data", "words"),
    [
        ("rank_0", pickle.dumps({"entries": [MakesFolder()]}, 2), "names code"),
        ("rank_0", pickle.dumps({"entries": [MakesFolder()]}, 4), "names code"),
        ("rank_0", pickle.dumps([1, 2], 2), "not a flight record"),
        ("trace", pickle.dumps(record(0), 2), "must end in its rank"),
        ("rank_0", b'{"entries": ' + b"[" * 100_000, "not whole JSON"),
    ],
    ids=["global", "stack global", "other data", "no rank", "deep"],
)
def test_what_is_no_flight_record_is_refused(machine, name, data, words):
    (machine.folder / name).write_bytes(data)
    result = machine.cudiag("explain", name)
    assert (result.status, words in result.stderr, (machine.folder / "made").exists()) == (2, True, False)


def test_damage_never_crashes_it(machine):
    chance = random.Random(1)
    whole = pickle.dumps(record(0), 2)
    (machine.folder / "dumps").mkdir()
    for rank in range(400):
        damaged = bytearray(whole)
        for _ in range(chance.randint(1, 4)):
            damaged[chance.randrange(2, len(whole))] = chance.choice(b"\0\1\xff(])}aesuhqKMJXN.\x85\x86\x8a\x94")
        (machine.folder / f"dumps/rank_{rank}").write_bytes(damaged)
    while (result := machine.cudiag("explain", "dumps")).status == 2 and "names code" in result.stderr:
        (machine.folder / result.stderr.split("cannot read ")[1].split(":")[0]).unlink()
    assert result.status == 0, result.stderr


@pytest.mark.large
def test_records_that_pytorch_writes_over_gloo(machine):
    command = (*isolated(), TORCH_PYTHON, PROGRAMS / "gloo_ranks.py")
    result = machine.run(
        *command, start="plain", sim=None, env={"TORCH_FR_BUFFER_SIZE": 100, "GLOO_SOCKET_IFNAME": "lo"}
    )
    assert result.status == 0, result.stderr
    assert explained(machine, "healthy")["verdict"] == "in 3 flight records, no rank waits for another"
    for story in ("waiting", "timed-out"):
        for files in (machine.folder.glob(f"{story}-*.json"), [story]):
            (finding,) = explained(machine, *files)["findings"]
            assert finding["summary"] == "rank 1 is behind: ranks 0, 2 waited in all_reduce #3"
        assert_origin(finding, "gloo_ranks.py", "reduce", exact=False)
