"""A run's state, and a generation that waits for `tell`, as the members of an archive."""

import json
from typing import Any

import numpy as np

from evoframe._support.arrays import Array
from evoframe.core.checkpoint.encoding import Codec
from evoframe.core.checkpoint.file import Archive, as_bytes
from evoframe.core.context import Context
from evoframe.core.generation import Generation
from evoframe.core.population import Population
from evoframe.core.state import State

_COUNTERS = ("generation", "n_evaluations", "improved_at", "evaluated_at", "best_number")
_POPULATIONS = ("population", "best", "probes")
_FIELDS = ("genes", "objectives", "score")
_AS_JSON = ".json"


class Content:
    """Fills an archive, or reads one. `as_numbers` turns version 1's genes into individuals."""

    def __init__(self, archive: Archive, codec: Codec, context: Context, as_numbers: Any = None):
        self._header, self._arrays = archive
        self._codec, self._representation = codec, context.representation
        self._as_numbers = as_numbers

    def put_state(self, state: State) -> None:
        self._header |= {name: getattr(state, name) for name in _COUNTERS}
        self._header |= {"stop_reason": state.stop_reason, "external": state.external}
        self._header["rng"] = self._codec.encode(dict(state.rng_state))
        self._put("memory/", state.memory)
        for name in _POPULATIONS:
            self.put_population(name, getattr(state, name))

    def state(self, rng: np.random.Generator) -> State | None:
        header = self._header
        if "generation" not in header:
            return None
        rng.bit_generator.state = self._codec.decode(header["rng"])
        parts: dict[str, Any] = {name: int(header[name]) for name in _COUNTERS}
        parts |= {name: self.population(name) for name in _POPULATIONS}
        parts |= {name: header.get(name) for name in ("stop_reason", "external")}
        return State(**parts, memory=self._under("memory/"), rng_state=rng.bit_generator.state)

    def put_waiting(self, generation: Generation, external: Any) -> None:
        context = generation.context
        ledger = context._in_run()
        self._header["waiting"] = {
            "rows": generation.rows.tolist(),
            "n_offspring": generation.n_offspring,
            "rng": self._codec.encode(context.rng.bit_generator.state),
            "stop_reason": ledger.stop_reason,
            "external": external,
        }
        self._put("waiting/memory/", context.memory)
        self.put_population("waiting/individuals", generation.individuals)
        if ledger.evaluated:
            self.put_population("waiting/evaluated", Population.concatenate(ledger.evaluated))

    def waiting(self, context: Context) -> Generation:
        """Return the generation that was asked for, in the fresh context that it would have."""
        stored, ledger = self._header["waiting"], context._in_run()
        context.rng.bit_generator.state = self._codec.decode(stored["rng"])
        context.memory.clear()
        context.memory.update(self._under("waiting/memory/"))
        ledger.stop_reason = stored["stop_reason"]
        if (evaluated := self.population("waiting/evaluated")) is not None:
            ledger.evaluated.append(evaluated)
            ledger.n_evaluations += len(evaluated)
        individuals = self.population("waiting/individuals")
        assert individuals is not None
        rows = np.array(stored["rows"], dtype=np.intp)
        return Generation(context, individuals, rows, stored["n_offspring"])

    def put_population(self, name: str, population: Population) -> None:
        self._put(f"{name}/", {field: getattr(population, field) for field in _FIELDS})
        self._put(f"{name}/columns/", population.columns)

    def population(self, name: str) -> Population | None:
        if not (arrays := self._under(f"{name}/")):
            return None
        genes, objectives, score = (arrays[field] for field in _FIELDS)
        columns = {k.removeprefix("columns/"): a for k, a in arrays.items() if k not in _FIELDS}
        population, genome = (
            Population(genes, objectives, score, columns),
            self._representation.genome,
        )
        if self._as_numbers:
            genes = genome.to_array(self._as_numbers.individuals(population))
        elif genes.dtype.kind == "f":
            genes = genome._in_blocks(genes)
        return Population(genes, objectives, score, columns)

    def _put(self, prefix: str, arrays: Any) -> None:
        for name, values in arrays.items():
            if (array := np.asarray(values)).dtype.hasobject:
                name, array = (
                    name + _AS_JSON,
                    as_bytes(json.dumps(self._codec.encode(array)).encode()),
                )
            self._arrays[prefix + name] = array

    def _under(self, prefix: str) -> dict[str, Array]:
        found = {}
        for key, array in self._arrays.items():
            if key.startswith(prefix):
                if key.endswith(_AS_JSON):
                    array = self._codec.decode(json.loads(array.tobytes()))
                found[key.removeprefix(prefix).removesuffix(_AS_JSON)] = array
        return found
