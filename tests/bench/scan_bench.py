"""What `sync` adds to a healthy look-up in real PyTorch on the simulator, as the tensor of ids grows."""

from measuring import PROGRAMS, WITH_SIM, Table, output_of, torch_python

SIZES = (16, 64, 512)  # MiB


def main() -> None:
    counts = [size * (1 << 20) // 8 for size in SIZES]
    command = [WITH_SIM[0], "--no-numbers", *WITH_SIM[1:], torch_python(), PROGRAMS / "look_up_ids.py", *counts]
    plain, watched = (map(float, output_of(command, mode).split()) for mode in (None, "sync"))
    first, *others = (after - before for before, after in zip(plain, watched))
    table = Table()
    for size, added in zip(SIZES[1:], others):
        what = f"time added for {size} MiB of ids / for {SIZES[0]} MiB"
        table.row(what, added / first, 1.2, f"{added:.1f} / {first:.1f} ms; equal, but for noise")
    table.finish()


if __name__ == "__main__":
    main()
