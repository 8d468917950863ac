"""Checkpoints of earlier releases, brought to today's format."""

import hashlib
import json
import math
import re
from pathlib import Path
from typing import Any

import numpy as np

from evoframe.core.checkpoint import file
from evoframe.core.checkpoint.codec import Codec, as_bytes
from evoframe.core.checkpoint.file import Archive
from evoframe.core.initialization import Beginning
from evoframe.core.population import CONSTRAINTS, Population

# Steps whose algorithm or memory has changed since version 2.
_CHANGED = re.compile(r"\b(auto|cma|noisy)_|surrogate")
_OPTIONS = ("population_size", "seed", "initial", "generations", "max_evaluations", "reevaluate")
_FEW_EVALUATIONS = 10_000


def migrated(
    path: Path, archive: Archive, beginning: Beginning, described: dict[str, Any], codec: Codec
) -> Archive:
    """Return a stored run in today's format. `described` has the settings of the resuming run."""
    if archive.header["version"] == 1:
        archive = _from_version_1(path, archive, beginning, described, codec)
    if archive.header["version"] == 2:
        archive = _from_version_2(path, archive, beginning, described, codec)
    return archive


def _from_version_1(
    path: Path, archive: Archive, beginning: Beginning, described: dict[str, Any], codec: Codec
) -> Archive:
    """It had its logbook in the header, and kept a classic toolbox's individuals as numbers."""
    header: dict[str, Any] = archive.header | {"version": 2}
    arrays = {name.replace("witnesses/", "probes/"): a for name, a in archive.arrays.items()}
    entries = [{name: codec.encode(v) for name, v in entry.items()} for entry in header["log"]]
    arrays["log"] = as_bytes(b"".join(map(_line, entries)))
    if beginning.context.problem is None:  # it guessed the genome, and kept `initial` as numbers
        for name in ("genome", "initial"):
            if (header["settings"].get(name) is None) == (described[name] is None):
                header["settings"][name] = described[name]
    if beginning.population.genes.dtype == object:
        if beginning.as_numbers is None:
            raise file.refusal(path, "holds individuals of another kind")
        for name in ("population", "best", "probes"):
            old = codec.get(arrays, name)
            individuals = beginning.as_numbers.representation.individuals(old)
            genes = beginning.context.genome.to_array(individuals)
            del arrays[f"{name}/genes"]
            codec.put(arrays, name, Population(genes, old.objectives, old.score))
    return Archive(header, arrays)


def _from_version_2(
    path: Path, archive: Archive, beginning: Beginning, described: dict[str, Any], codec: Codec
) -> Archive:
    """It had no record of evaluations, and at most one generation that waited for `tell`."""
    header, arrays = archive.header, dict(archive.arrays)
    stored, waiting = header["settings"], header.get("waiting")
    steps = [settings.get(slot) for settings in (stored, described) for slot in settings]
    if changed := any(_CHANGED.search(str(step)) for step in steps):
        # The run goes on from its population, under the strategy that it is given now.
        stored = described | {name: stored.get(name) for name in (*_OPTIONS, "genome", "weights")}
    if "generation" not in header:
        codec.put(arrays, "population", beginning.population)
    population, probes = (codec.get(arrays, name) for name in ("population", "probes"))
    n_asked, batches = header.get("n_evaluations", 0), []
    if waiting:
        n_asked += len(arrays.get("waiting/evaluated/score", ()))
        joins = changed and "generation" in header
        batches = [[waiting["rows"], n_asked, None if joins else waiting["n_offspring"]]]
        n_asked += len(waiting["rows"])
        arrays = {
            name.replace("waiting/individuals", "batch 0").removeprefix("waiting/"): array
            for name, array in arrays.items()
            if not name.startswith("memory/")
        }
    log = arrays["log"].tobytes()
    if reference := header.get("log_file"):  # the older lines of a long log were moved there
        (earlier := file.Log(path)).load(None, reference)
        log = earlier.content()[: reference[0]] + log
    if cache := codec.get(arrays, "cache"):  # with digests in place of the genes
        log += _rows(0, cache, codec, keys=cache.genes.tobytes().hex())
    keeps_genes = changed and (stored["max_evaluations"] or math.inf) <= _FEW_EVALUATIONS
    if changed:
        kept = ("memory/islands",)
        arrays = {k: a for k, a in arrays.items() if k in kept or not k.startswith("memory/")}
        if known := population[~np.isnan(population.score)]:  # for a surrogate to learn from
            log += _rows(-len(known), known, codec, genes=codec.pack(known.genes))
    width = population.columns[CONSTRAINTS].shape[1] if CONSTRAINTS in population.columns else 0
    fresh = {"generation": None, "n_evaluations": 0, "improved_at": 0, "evaluated_at": 0}
    fresh |= {"best_number": -1, "stop_reason": None, "external": None}
    header = (fresh | header | (waiting or {})) | {
        "version": 3,
        "settings": stored,
        "n_asked": n_asked,
        "n_offspring": 0,
        "n_handed_out": 0,
        "n_constraints": width,
        "scales": [1.0] * width,  # its scores come from unscaled constraints
        "slack": 1e-6,  # which was the tolerance of every equality
        "keeps_genes": keeps_genes,
        "probes": list(range(len(probes or ()))),
        "batches": batches,
        "log": [len(log), hashlib.sha256(log).hexdigest()],
    }
    return Archive(header, arrays | {"log": as_bytes(log)})


def _rows(number: int, rows: Population, codec: Codec, **more: Any) -> bytes:
    line = {"id": number, "time": 0, "seconds": [math.nan], "asked": None}
    columns = {name: codec.pack(a) for name, a in rows.columns.items() if name == CONSTRAINTS}
    return _line(line | {"values": codec.pack(rows.objectives), "columns": columns} | more)


def _line(entry: dict[str, Any]) -> bytes:
    return json.dumps(entry).encode() + b"\n"
