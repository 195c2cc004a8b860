"""Usage: scenarios.py [NAME]. Prints all that can be seen of some programs on several IPUs.

Without a name it runs those whose output must not depend on the number of ranks. Where NumPy can
work a result out, they also check it.
"""

import hashlib
import json
import os
import random
import sys
import threading
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import tremula
from tremula import Engine, Graph, Ops, Program, Tensor

U32 = np.uint32


def device(ipus: int = 5, replicas: int = 1, tiles: int = 2) -> Graph:
    graph = Graph(ipus=ipus, tiles_per_ipu=tiles, replicas=replicas)
    graph.add_codelets(Path(__file__).with_name("codelets.cpp"))
    return graph


def rows(graph: Graph, name: str, *shape: int, dtype: Any = U32) -> Tensor:
    """A variable with a row on each tile, which the host can read and write."""
    tensor = graph.add_variable(dtype, (graph.tiles, *shape), name)
    for tile in range(graph.tiles):
        graph.set_tile(tensor[tile], tile)
    graph.add_host_write(name, tensor)
    graph.add_host_read(name, tensor)
    return tensor


def everywhere(graph: Graph, vertex: str, **fields: Any) -> Program:
    """A vertex on each tile, which takes that tile's entry of each of `fields`."""
    step = graph.add_compute_set(vertex)
    for tile in range(graph.tiles):
        step.add_vertex(vertex, tile, **{name: field[tile] for name, field in fields.items()})
    return Program().execute(step)


def ramp(*shape: int) -> Any:
    return np.arange(np.prod(shape), dtype=U32).reshape(shape)


def show(engine: Engine) -> None:
    profile = engine.profile()
    print(profile.cycles, hashlib.sha256(json.dumps(profile.data).encode()).hexdigest())


def fails(work: Callable[[], object], words: str) -> None:
    try:
        work()
    except Exception as error:
        if words not in str(error):
            raise
        print(type(error).__name__, error)
    else:
        raise AssertionError(f"nothing failed with {words!r}")


def ring() -> tuple[Graph, Program]:
    """Each tile mixes the row of the tile three on, and then copies its result backwards."""
    graph = device()
    x, y = rows(graph, "x", 6), rows(graph, "y", 6)
    step = Program().add(everywhere(graph, "Mix", source=x[np.roll(range(10), -3)], to=y, rounds=range(10)), "mix")
    return graph, Program().repeat(3, step.add(Program().copy(y[:, ::-1], x), "back"))


def supersteps() -> None:
    graph, program = ring()
    expected = ramp(10, 6)
    for _ in range(3):
        expected = np.roll(expected, -3, axis=0)[:, ::-1]
        for done in range(10):
            expected[done + 1 :] = expected[done + 1 :] * 3 + (expected[done + 1 :] >> 7) + 1
    for profile, checks in ((False, None), (True, None), (False, "all")):
        engine = Engine(graph, program, profile=profile, checks=checks)
        engine.write("x", ramp(10, 6))
        print(engine.run(name="first"))
        assert (engine.read("x") == expected).all()
        show(engine)
        engine.reset_profile()
        engine.run()
        show(engine)
    for limit in range(200, 9000, 1100):
        engine = Engine(graph, program, backend=tremula.Emulator(max_cycles=limit))
        fails(engine.run, "limit")
        show(engine)


def transposes() -> None:
    """Large enough to be gathers, and for the host's data to go in several pieces."""
    for dtype, side in ((U32, 1600), (np.uint16, 400)):
        graph = device(tiles=side // 5)
        x, y = rows(graph, "x", side, dtype=dtype), rows(graph, "y", side, dtype=dtype)
        engine = Engine(graph, Program().copy(x.T, y), checks="uninit" if side < 500 else None)
        engine.write("x", ramp(side, side).astype(dtype))
        print(engine.run())
        assert (engine.read("y") == ramp(side, side).astype(dtype).T).all()


def the_host() -> None:
    graph = device()
    x, chosen = rows(graph, "x", 3), graph.add_constant(np.array([4, 1], U32), tile=7)
    buffer = graph.add_remote_buffer("rows", U32, (5, 3), 6)
    inner = Engine(*ring())

    def double(value: Any) -> Any:
        print("within a callback:", inner.run())
        return value * U32(2)

    step = Program().copy(graph.add_input_stream("in", U32, (10, 3)), x[::-1])
    step.call_host(graph.add_host_function("double", double, [x], [x]), [x], [x]).print(x[::3], "x")
    step.copy(x.reshape(2, 5, 3), buffer, rows=chosen).copy(x.T, graph.add_output_stream("out", U32, (3, 10)))
    engine = Engine(graph, Program().repeat(2, step), everywhere(graph, "Speak", word=x[:, 1]), profile=True)
    assert (engine.run(0, {"in": ramp(2, 10, 3)}).out[1] == 2 * ramp(2, 10, 3)[1, ::-1].T).all()
    assert (engine.read_row(buffer, 1) == engine.read("x")[5:]).all()

    def broken() -> Iterator[Any]:
        yield ramp(10, 3)
        raise ValueError("the source has dried up")

    fails(lambda: engine.run(0, {"in": broken()}), "dried up")
    fails(lambda: engine.run(0, {"in": ramp(2, 10, 3), "out": lambda _: 1 // 0}), "by zero")
    engine.write("x", ramp(10, 3))
    print(engine.run(1), engine.run(1))
    show(engine)


def replicas() -> None:
    """Each loops for as long as its own data says, and then they add up."""
    graph = device(ipus=4, replicas=4)
    left, x = rows(graph, "left"), rows(graph, "x", 5)
    body = everywhere(graph, "CountDown", left=left)
    body.copy(Ops(graph, body, "step").add(x, x), x)
    program = Program().repeat_while(left[1], Program().add(body, "body"))
    graph.add_host_read("total", Ops(graph, program, "all").all_reduce(x))
    for profile in (False, True):
        engine = Engine(graph, program, profile=profile)
        engine.write("left", np.array([[9, 2], [9, 0], [9, 5], [9, 1]], U32))
        engine.write("x", ramp(4, 2, 5))
        print(engine.run())
        assert (engine.read("total") == np.tensordot([4, 1, 32, 2], ramp(4, 2, 5), 1)).all()
        show(engine)


def faults() -> None:
    """What follows a fault does not happen on any rank, and the engine can run again."""
    graph = device()
    at, data, later = rows(graph, "at"), rows(graph, "data", 40), rows(graph, "later", 40)
    program = everywhere(graph, "Store", at=at, data=data).copy(data[:, ::-1], later)
    program.repeat(2, Program().copy(later[:, 0], data[:, 1])).copy(at[::-1], later[:, 2])
    for checks, index, words in ((None, 1 << 20, "invalid-address"), ("bounds", 41, "out-of-bounds")):
        engine = Engine(graph, program, Program().add(program).abort("enough"), checks=checks)
        engine.write("data", ramp(10, 40))
        engine.write("at", np.array([0, 0, 0, 0, 0, index, index, 0, 0, index], U32))
        fails(partial(engine.run, 1), words)
        assert not engine.read("later").any()
        engine.write("at", np.zeros(10, U32))
        print(engine.run())
        fails(partial(engine.run, 1), "enough")
        show(engine)


def undefined_bytes() -> None:
    """They start on one IPU, are computed with on a second, and are found out on a third."""
    graph = device()
    x, y, z = (rows(graph, name, 4) for name in "xyz")
    mix = everywhere(graph, "Mix", source=x[::-1], to=y, rounds=[1] * 10).copy(y[np.roll(range(10), 4)], z)
    ends = (
        everywhere(graph, "Store", at=z[:, 0], data=y),
        Program().print(z[5:], "z"),
        Program().copy(z[3:], graph.add_output_stream("out", U32, (7, 4))),
        Program().branch(z[9, 1], Program()),
    )
    engine = Engine(graph, mix, *ends, checks="uninit")
    engine.run()
    fails(lambda: engine.read("z"), "uninitialised")
    for end in ends:
        fails(partial(engine.run, end), "which nothing had written")


def random_program(seed: int) -> None:
    """Steps of every kind, nested, in any order. Some vertices fault, and then all memory is shown."""
    choose = random.Random(seed)
    copies = choose.choice([1, 1, 2, 3])
    graph = device(copies * choose.randint(1 if copies > 1 else 2, 4), copies)
    tiles, names = graph.tiles, ["a", "b", "c"]
    data, at, left = [rows(graph, name, 6) for name in names], rows(graph, "at"), rows(graph, "left")
    out = graph.add_output_stream("out", U32, (6,))

    def step(depth: int) -> Program:
        (x, y), tile, program = choose.sample(data, 2), choose.randrange(tiles), Program()
        order, rounds = choose.sample(range(tiles), tiles), choose.choices(range(9), k=tiles)
        simple = [
            lambda: everywhere(graph, "Mix", source=x[order], to=y, rounds=rounds),
            lambda: everywhere(graph, "Mix", source=x[:, ::-1], to=y[order, ::-1], rounds=rounds),
            lambda: everywhere(graph, "Store", at=at, data=x),
            lambda: everywhere(graph, "Speak", word=x[:, 2]),
            lambda: program.copy(x[:, ::-1], y),
            lambda: program.copy(x[:, 0], y[:, 3]),
            lambda: program.copy(x[order], y),
            lambda: program.copy(Ops(graph, program, "sum").add(x, y[order]), x),
            lambda: program.copy(x[tile], out).print(y[order, 1], "y"),
            lambda: program.sync(external=tile % 2 == 0),
        ]
        nested = [
            lambda: program.repeat(tile % 3, steps(depth - 1)),
            lambda: program.add(steps(depth - 1), f"block {tile}"),
            lambda: program.call(graph.add_function(steps(depth - 1))),
            lambda: program.branch(left[tile], steps(depth - 1), steps(depth - 1)),
            lambda: program.repeat_while(left[0], everywhere(graph, "CountDown", left=left).add(steps(0))),
        ]
        return choose.choice(simple + nested * depth)()

    def steps(depth: int) -> Program:
        program = Program()
        for _ in range(choose.randint(2, 5)):
            program.add(step(depth))
        return program

    limit, checks = choose.choice([None, None, None, 20_000]), choose.choice([None, None, None, "all"])
    backend = tremula.Emulator(max_cycles=limit, checks=checks, profile=choose.random() < 0.3)
    engine, shape = Engine(graph, steps(2), backend=backend), (copies, tiles)[copies == 1 :]
    for name in names:
        engine.write(name, ramp(*shape, 6))
    for indices in ([0, 1, 5], [2] * tiles + [1 << 20], [3]):
        for name, values in (("at", indices), ("left", [0, 1, 2])):
            engine.write(name, np.array(choose.choices(values, k=copies * tiles), U32).reshape(shape))
        try:
            print(engine.run(0, {"out": print if copies == 1 else [print] * copies}))
        except tremula.Fault as fault:
            print(fault)
        print([engine.read(name).tolist() for name in names])
        show(engine)


def random_programs() -> None:
    for seed in range(int(os.environ.get("TREMULA_FUZZ_SEEDS", "12"))):
        random_program(seed)


def threads() -> None:
    """Two engines, each of which waits in a callback for the other."""
    graph, meeting, cycles = device(ipus=2), threading.Barrier(2, timeout=60), []
    program = Program().copy(rows(graph, "x", 2), graph.add_output_stream("out", U32, (4, 2)))

    def work(engine: Engine) -> None:
        cycles.append(engine.run(0, {"out": lambda _: meeting.wait()}).cycles)

    other = threading.Thread(target=work, args=[Engine(graph, program)])
    other.start()
    work(Engine(graph, program))
    other.join()
    print(cycles)


def refusals() -> None:
    graph = device(ipus=2)
    fails(Engine(graph, everywhere(graph, "Meet")).run, 'exchange code in compute set "Meet" cannot work across')
    engine = Engine(*ring())
    if os.fork() == 0:
        fails(engine.run, "forked process inherits cannot work across")
        sys.stdout.flush()
        os._exit(0)
    assert os.wait()[1] == 0
    engine.run()
    os.environ["TREMULA_MAX_MEMORY"] = "0"
    fails(lambda: Engine(*ring()), "on rank 0, the host cannot provide memory")
    del os.environ["TREMULA_MAX_MEMORY"]
    for variable, name in (("TREMULA_DEBUG", "debugger"), ("TREMULA_TRACE", "TREMULA_TRACE)")):
        os.environ[variable] = "continue"
        fails(lambda: Engine(*ring()), f"{name} cannot work across MPI ranks")


def traffic() -> None:
    engine = Engine(*ring())
    for _ in range(10):
        engine.run()


def endless() -> None:
    """Only the last tile spins. It says when it is about to."""
    graph = device()
    flag = rows(graph, "flag")
    engine = Engine(graph, Program().print(flag[9], "spinning").add(everywhere(graph, "Spin", flag=flag)))
    engine.write("flag", (np.arange(10) == 9).astype(U32))
    try:
        engine.run()
    except KeyboardInterrupt as interrupt:
        sys.exit(str(interrupt.__cause__))


if __name__ == "__main__":
    same = (supersteps, transposes, the_host, replicas, faults, undefined_bytes, random_programs, threads)
    for scenario in [globals()[name] for name in sys.argv[1:]] or same:
        print("==", scenario.__name__)
        scenario()
