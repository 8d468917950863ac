"""The file in which one run is kept: when it is written, and whether it may be resumed."""

import inspect
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from deap.tools import Logbook

from evoframe._support.files import check_writable
from evoframe.core.checkpoint import file
from evoframe.core.checkpoint.content import Content
from evoframe.core.checkpoint.encoding import Codec
from evoframe.core.checkpoint.journal import Journal
from evoframe.core.checkpoint.lock import Lock
from evoframe.core.checkpoint.settings import compare, describe_run
from evoframe.core.context import Context
from evoframe.core.generation import Generation
from evoframe.core.initialization import Beginning
from evoframe.core.logbook import as_logbook
from evoframe.core.operator import Registration
from evoframe.core.population import Population
from evoframe.core.settings import Settings
from evoframe.core.slots import slots_read
from evoframe.core.state import State


class Run(NamedTuple):
    """All of a run that is stored."""

    seed: int
    state: State | None
    logbook: Logbook
    told: bool  # the fitness came through `tell`
    cache: Population | None  # its entries


class Checkpoint:
    """A run's file. Read it first, for its seed; then `attach` the run's first population."""

    def __init__(self, settings: Settings) -> None:
        assert settings.checkpoint is not None
        check_writable(settings.checkpoint)
        self.path = Path(settings.checkpoint).resolve()  # an objective may change the directory
        self._settings, self._codec = settings, Codec()
        self._journal, self._lock = Journal(self.path, self._codec), Lock(self.path)
        self._seal = file.seal_of(self.path)
        self._archive = file.read(self.path) if self.path.exists() else None
        self._saved: tuple[State | None, Generation | None] = (None, None)
        self._saved_at = time.monotonic()
        self.seed = settings.seed
        if self._archive and self.seed is None:
            self.seed = self._archive.header["seed"]

    @property
    def due(self) -> bool:
        return time.monotonic() - self._saved_at >= self._settings.checkpoint_interval

    def attach(self, beginning: Beginning) -> Run | None:
        """Refuse what cannot be stored, or is another run's. Return the stored run, if any."""
        self._context = context = beginning.context
        self._holders = _holders(context.toolbox)
        self.try_out(beginning.population)
        self.external()
        self._described = describe_run(beginning, self._settings, self._codec)
        if self._archive is None:
            return None
        header, arrays = self._archive
        compare(self.path, header, self._described, classic=context.problem is None)
        legacy = header["version"] == 1
        as_numbers = None
        if legacy and beginning.population.genes.dtype == object:
            if beginning.as_numbers is None:
                raise file.refusal(self.path, "holds individuals of another kind")
            as_numbers = beginning.as_numbers.representation
        content = Content(self._archive, self._codec, context, as_numbers)
        try:
            state = content.state(context.rng)
            log = self._journal.read(arrays["log"].tobytes(), header.get("log_file"), plain=legacy)
            self._restore(content, header.get("waiting", header).get("external"))
        except LookupError as error:
            raise file.refusal(self.path, f"needs {error}") from error
        self._saved, entries = (state, None), content.population("cache")
        return Run(header["seed"], state, as_logbook(log), header["told"], entries)

    def waiting(self, next_context: Callable[[], Context]) -> Generation | None:
        """Return the generation that was asked for and not told. Call it once, after `attach`."""
        archive, self._archive = self._archive, None
        if archive is None or "waiting" not in archive.header:
            return None
        generation = Content(archive, self._codec, self._context).waiting(next_context())
        self._saved = (self._saved[0], generation)
        return generation

    def try_out(self, population: Population) -> None:
        """Raise now what saving these individuals would raise later."""
        Content(file.Archive({}, {}), self._codec, self._context).put_population("", population)

    def external(self) -> Any:
        """Encode the objects behind `generate` and `update`, which change as the run goes on."""
        return [
            self._codec.encode({k: v for k, v in vars(holder).items() if not _is_code(v)})
            for holder in self._holders
        ]

    def claim(self, *, stepped: bool) -> None:
        """Keep other runs from the file, and refuse if one has written it since it was read."""
        if self._lock.acquire(stepped=stepped) and file.seal_of(self.path) != self._seal:
            self._lock.release()
            raise ValueError(
                f"Another run has written the checkpoint {self.path} since this one read it. "
                "Start this run again to go on from there, or give each run a path of its own."
            )

    def release(self) -> None:
        self._lock.release()

    def save(self, run: Run, *, waiting: Generation | None = None, last: bool = False) -> None:
        """Replace the file, unless it holds this already. The `last` save needs no other file."""
        state, stored = run.state, self._saved
        known = state is stored[0] and (waiting is None or waiting is stored[1])
        if known and not (last and self._journal.is_split and stored[1] is None):
            return
        log, log_file = self._journal.content(
            run.logbook, state.generation + 1 if state else 0, whole=last
        )
        header = {"settings": self._described, "seed": run.seed, "told": run.told}
        archive = file.Archive(header | {"log_file": log_file}, {"log": file.as_bytes(log)})
        content = Content(archive, self._codec, self._context)
        if state:
            content.put_state(state)
        if waiting:
            content.put_waiting(waiting, self.external())
        if run.cache and (counted := waiting.context._in_run() if waiting else state):
            content.put_population("cache", run.cache[: counted.n_evaluations])
        if self._settings.halloffame:
            famous = self._context.representation.population(list(self._settings.halloffame))
            content.put_population("halloffame", famous)
        file.write(self.path, archive)
        self._saved, self._saved_at = (state, waiting), time.monotonic()
        self._seal = file.seal_of(self.path)
        if last:
            self._journal.discard_file()

    def _restore(self, content: Content, external: Any) -> None:
        for holder, attributes in zip(self._holders, external or (), strict=False):
            vars(holder).update(self._codec.decode(attributes))
        hall = self._settings.halloffame
        if hall is not None and (famous := content.population("halloffame")):
            hall.clear()
            for individual in reversed(self._context.representation.individuals(famous)):
                hall.insert(individual)


def _is_code(value: Any) -> bool:
    """A function or a class is a setting, which the script that resumes makes again."""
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
