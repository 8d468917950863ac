"""A run's checkpoint: a snapshot of its state, and a log to which each result is appended."""

import inspect
import json
import time
import zlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from pathlib import Path
from typing import Any

import numpy as np

from evoframe._support.annotations import Array
from evoframe._support.files import check_writable
from evoframe.core.checkpoint import file, identity
from evoframe.core.checkpoint.codec import Codec, as_bytes
from evoframe.core.checkpoint.migrate import migrated
from evoframe.core.context import Context, flat_memory
from evoframe.core.evaluations import Batch, Outcome, digests
from evoframe.core.initialization import Beginning
from evoframe.core.operator import Registration
from evoframe.core.population import Population
from evoframe.core.result import as_logbook, entry_at
from evoframe.core.settings import Settings, State
from evoframe.core.slots import slots_read

_COUNTERS = tuple(name for name in State._fields if name not in ("population", "best", "batches"))
_N_PROBES = 3
_SHORT_LOG = 2**15  # bytes that a run stepped by hand keeps within the snapshot


class Checkpoint:
    """A run's files. Read the `seed` first, and then `attach` the run.

    After a kill the log runs ahead of the snapshot. The run then makes the same individuals again,
    and `replay` gives them their results.
    """

    def __init__(self, settings: Settings) -> None:
        assert settings.checkpoint is not None
        check_writable(settings.checkpoint)
        self.path = Path(settings.checkpoint).resolve()  # an objective may change the directory
        self._settings, self._codec = settings, Codec()
        self._log, self._lock = file.Log(self.path), file.Lock(self.path)
        self._seal = file.seal_of(self.path)
        self._archive = file.read(self.path) if self.path.exists() else None
        self.seed = settings.seed
        if self._archive and self.seed is None:
            self.seed = self._archive.header["seed"]
        self.told = False  # whether the fitness came through `tell`
        self.is_in_doubt = False  # whether the stored run may be of another problem
        self._noted: tuple[State, dict[str, Any], dict[str, Array]] | None = None
        self._saved, self._saved_at = (0, 0, 0), time.monotonic()  # the snapshot's `_extent`
        self._n_notes = self._n_entries = 0
        self._probes: dict[int, Population] = {}  # by number; they identify the problem
        self._checked, self._stepped, self._slack = True, False, 0.0
        self._ahead: dict[int, dict[str, Any]] = {}  # lines of the log, by number

    def attach(self, beginning: Beginning, context: Context) -> State | None:
        """Refuse what cannot be stored, or is another run's. Take up a stored run, if any."""
        self._context, self._loop, self._holders = context, context._loop, _holders(context.toolbox)
        self._codec.put({}, "", beginning.population)
        self._external()
        self._described = described = identity.describe_run(beginning, self._settings, self._codec)
        archive, self._archive = self._archive, None
        if archive is None:
            return None
        try:
            header, arrays = migrated(self.path, archive, beginning, described, self._codec)
            identity.compare(self.path, header["settings"], described)
            self.note(state := self._restored(header, arrays))
        except LookupError as error:
            raise file.refusal(self.path, f"needs {error}") from error
        self._saved, self._checked = self._extent(), self._settings.reevaluate or not self._probes
        return state

    def check_problem(self, measure: Callable[[Population, int], Population] | None) -> None:
        """Refuse a stored run whose individuals now get another fitness."""
        if measure and not self._checked:
            self.is_in_doubt = True
            identity.check_problem(self.path, self._probes, measure, self._context, self._slack)
        self._checked, self.is_in_doubt = True, False

    def claim(self, *, stepped: bool) -> None:
        """Keep other runs from the file, and refuse if one has written it since it was read."""
        self._stepped = stepped
        self._lock.acquire(self._seal, stepped=stepped)

    def close(self) -> None:
        """Leave the checkpoint as one file, and free it."""
        try:
            self.save(last=True)
        finally:
            self._lock.release()

    def note(self, state: State) -> None:
        """Copy all that belongs to this state and that the next step may change in place."""
        context, record = self._context, self._context.evaluations
        header = {"rng": context.rng.bit_generator.state, "external": self._external()}
        header |= {"n_asked": record._n_asked, "n_constraints": record._n_constraints}
        header["scales"] = None if record._scales is None else record._scales.tolist()
        self._noted = state, header, flat_memory(context.memory, "memory/")
        self._n_notes += 1

    def log(self, batch: Batch, outcome: Outcome) -> None:
        """Append results to the log, where they outlast a kill."""
        (number, measured, seconds, errors), record = outcome, self._context.evaluations
        asked, genes = batch.asked(range(number, number + len(measured))).genes, measured.genes
        line = {"id": number, "time": record._elapsed, "seconds": seconds}
        line |= {"asked": self._checksum(asked), "values": self._codec.pack(measured.objectives)}
        if record.keeps_genes or self._checksum(genes) != line["asked"]:
            line["genes"] = self._codec.pack(genes)
        elif self._settings.cache:
            line["keys"] = b"".join(digests(genes)).hex()
        if measured.columns:
            line["columns"] = {name: self._codec.pack(a) for name, a in measured.columns.items()}
        self._log.append(line | {"errors": [*errors.items()]} if errors else line)
        if len(self._probes) < _N_PROBES or number < max(self._probes):
            sound = [row for row in range(len(measured)) if number + row not in errors]
            new = {number + row: measured[np.array([row])] for row in sound[:_N_PROBES]}
            had = len(self._probes)
            self._probes = dict(sorted((self._probes | new).items())[:_N_PROBES])
            if not self._seal or len(self._probes) > had:  # a log is of no use without these
                self.save()
        # Resumed with other workers or limits, a strategy might not propose these points again.
        self.save_if_due()

    def replay(self, batch: Batch) -> None:
        """Tell a batch the results that the log has for these very individuals."""
        end = batch.number + len(batch.rows)
        for number in range(batch.number, end) if self._ahead else ():
            if (line := self._ahead.pop(number, None)) is None:
                continue
            numbers = range(number, number + len(self._codec.unpack(line["values"])))
            is_free = any(number in run and numbers.stop <= run.stop for run in batch.missing())
            if is_free and line["asked"] == self._checksum(asked := batch.asked(numbers).genes):
                self._context.evaluations._tell(batch, self._outcome(line, asked), line["time"])

    def save_if_due(self) -> None:
        waited = time.monotonic() - self._saved_at >= self._settings.checkpoint_interval
        if waited and self._saved[0] < self._n_notes and not self._stepped:
            self.save()

    def save(self, *, last: bool = False) -> None:
        """Replace the snapshot, unless it holds this already. The `last` takes in the log."""
        is_saved = self._saved == self._extent() and not (last and self._log.is_apart)
        if is_saved or self._noted is None or not self._lock.is_locked:
            return
        state, noted, memory = self._noted
        if last and state.generation < 0 and not self._log.size and not self._seal:
            return
        for number in range(self._n_entries, state.generation + 1):
            entry = entry_at(self._loop.logbook, number)
            self._log.append({name: self._codec.encode(value) for name, value in entry.items()})
            self._n_entries = number + 1
        header = noted | {name: getattr(state, name) for name in _COUNTERS}
        header |= {
            "generation": None if state.generation < 0 else state.generation,
            "rng": self._codec.encode(noted["rng"]),
            "settings": self._described,
            "seed": self._loop._seed,
            "told": self.told,
            "n_handed_out": self._loop._n_handed_out,
            "keeps_genes": self._context.evaluations.keeps_genes,
            "slack": self._slack,
            "probes": list(self._probes),
            "batches": [[one.rows.tolist(), one.number, one.n_offspring] for one in state.batches],
        }
        arrays = dict(memory)
        for name in (name for name, array in memory.items() if array.dtype.hasobject):
            raise TypeError(f"context.{name} must be text, a number or an array of numbers.")
        famous = list(self._settings.halloffame or ())
        for name, population in {
            "population": state.population,
            "best": state.best,
            "probes": self._probes and Population.concatenate([*self._probes.values()]),
            "halloffame": famous and self._context.representation.population(famous),
            **{f"batch {place}": one.individuals for place, one in enumerate(state.batches)},
        }.items():
            if isinstance(population, Population):
                self._codec.put(arrays, name, population)
        if whole := last or (self._stepped and self._log.size < _SHORT_LOG):
            arrays["log"] = as_bytes(self._log.content())
        header["log"] = self._log.reference(apart=not whole)
        file.write(self.path, file.Archive(header, arrays))
        self._saved, self._saved_at = self._extent(), time.monotonic()
        self._seal = file.seal_of(self.path)
        if whole:
            self._log.remove_file()

    def _extent(self) -> tuple[int, int, int]:
        """Counts that grow with every change that a snapshot would show."""
        return self._n_notes, self._log.size, self._loop._n_handed_out

    def _restored(self, header: dict[str, Any], arrays: dict[str, Array]) -> State:
        context, record, get = self._context, self._context.evaluations, partial(self._get, arrays)
        context.rng.bit_generator.state = self._codec.decode(header["rng"])
        for name, array in arrays.items():
            if name.startswith("memory/"):
                *outer, inner = name.removeprefix("memory/").split(": ")
                own = reduce(lambda held, key: held.setdefault(key, {}), outer, context.memory)
                own[inner] = array[()]
        for holder, attributes in zip(self._holders, header["external"] or (), strict=False):
            vars(holder).update(self._codec.decode(attributes))
        if (hall := self._settings.halloffame) is not None and (famous := get("halloffame")):
            hall.clear()
            for individual in reversed(context.representation.individuals(famous)):
                hall.insert(individual)
        self.told, self._slack = header["told"], header["slack"]
        self._loop._n_handed_out = header["n_handed_out"]
        self._probes = {n: get("probes")[row : row + 1] for row, n in enumerate(header["probes"])}
        batches = [
            Batch(get(f"batch {place}"), np.array(rows, dtype=np.intp), number, n_offspring)
            for place, (rows, number, n_offspring) in enumerate(header["batches"])
        ]
        record._n_asked, record._n_constraints = header["n_asked"], header["n_constraints"]
        record._open, record.keeps_genes = batches, record.keeps_genes or header["keeps_genes"]
        if record._scales is not None:
            record._scales = np.array(header["scales"] or ())
        entries = self._read_log(self._log.load(arrays.get("log"), header["log"]))
        self._n_entries = 0 if header["generation"] is None else header["generation"] + 1
        self._loop.logbook = as_logbook(entries[number] for number in range(self._n_entries))
        counters = {name: header[name] for name in _COUNTERS}
        counters["generation"] = self._n_entries - 1
        return State(get("population"), best=get("best"), batches=tuple(batches), **counters)

    def _read_log(self, lines: list[dict[str, Any]]) -> dict[int, dict[str, Any]]:
        """Fill the record and its open batches, and return the logbook's entries by generation."""
        record, decode = self._context.evaluations, self._codec.decode
        pending = {one.number + row for one in record._open for row in range(len(one.rows))}
        results = {line["id"]: line for line in lines if "asked" in line}  # the later line counts
        reached = min(results, default=0)
        for number, line in sorted(results.items()):
            record._started = min(record._started, time.perf_counter() - line["time"])
            if number in pending or number >= record._n_asked:
                self._ahead[number] = line
            elif number >= reached:
                outcome, keys = self._outcome(line), bytes.fromhex(line.get("keys", ""))
                record._add(outcome, np.frombuffer(keys, "V16").tolist(), line["time"])
                reached = number + len(outcome.population)
        for batch in record._open:
            self.replay(batch)
        entries = (line for line in lines if "asked" not in line)
        return {one["gen"]: {name: decode(v) for name, v in one.items()} for one in entries}

    def _outcome(self, line: dict[str, Any], asked: Array | None = None) -> Outcome:
        objectives, genome = self._codec.unpack(line["values"]), self._context.genome
        genes = np.empty((len(objectives), 0)) if asked is None else asked
        if "genes" in line:
            genes = genome._in_blocks(self._codec.unpack(line["genes"]))
        columns = {name: self._codec.unpack(a) for name, a in line.get("columns", {}).items()}
        population = Population(genes, objectives, self._context.goal.score(objectives), columns)
        return Outcome(line["id"], population, line["seconds"], dict(line.get("errors", ())))

    def _checksum(self, genes: Array) -> int:
        held = json.dumps(self._codec.encode(genes)).encode() if genes.dtype == object else None
        return zlib.crc32(held or genes.tobytes())

    def _get(self, arrays: dict[str, Array], name: str) -> Any:
        found = self._codec.get(arrays, name)
        return found and replace(found, genes=self._context.genome._in_blocks(found.genes))

    def _external(self) -> Any:
        """Encode the objects behind `generate` and `update`, which change as the run goes on."""
        return [
            self._codec.encode({k: v for k, v in vars(holder).items() if not _is_code(v)})
            for holder in self._holders
        ]


def _is_code(value: Any) -> bool:
    """Whether it is a function or a class, which the script that resumes makes again."""
    return inspect.isroutine(value) or isinstance(value, type | partial)


def _holders(toolbox: Any) -> list[Any]:
    """The objects whose methods are `generate` and `update`."""
    slots = [slot for slot in ("generate", "update") if slot in slots_read(toolbox)[0]]
    methods = [Registration.of(getattr(toolbox, slot)).innermost for slot in slots]
    if not all(inspect.ismethod(one) and hasattr(one.__self__, "__dict__") for one in methods):
        raise TypeError(
            "A checkpoint cannot reach what `generate` and `update` learn. Make them methods of an "
            "object that keeps it in its attributes, as deap.cma.Strategy does."
        )
    return list({id(one): one for one in (getattr(m, "__self__", m) for m in methods)}.values())
