"""Individuals of any make as JSON, and back. Reading imports nothing and runs nothing it names."""

import array
import base64
import io
import json
import sys
from collections import Counter, OrderedDict, deque
from collections.abc import Callable
from typing import Any

import numpy as np
from deap import base, creator, gp

from evoframe.core.population import Population

_FIELDS = ("genes", "objectives", "score")
_PLAIN = (type(None), bool, int, float, str)
_CONTAINERS = (list, tuple, set, frozenset, dict, deque, array.array, np.ndarray)
_STANDARD = (*_CONTAINERS, Counter, OrderedDict)

_encoders: dict[type, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    bytes: (bytes.hex, bytes.fromhex),
    bytearray: (bytearray.hex, bytearray.fromhex),
    complex: (lambda z: [z.real, z.imag], lambda parts: complex(*parts)),
}


def register_encoder(cls: type, encode: Callable[[Any], Any], decode: Callable[[Any], Any]) -> None:
    """Let checkpoints keep objects of a class of your own, as individuals, genes or attributes.

    Checkpoints hold no pickle. They know numbers, text, arrays, Python's containers and DEAP's
    trees by themselves. Register any other class before the run, and before resuming it.

    Parameters
    ----------
    cls : type
        It covers its subclasses too.
    encode : callable
        Turns an object into values that checkpoints know.
    decode : callable
        Makes the object again from those values.

    Examples
    --------
    >>> from fractions import Fraction
    >>> register_encoder(Fraction, str, Fraction)
    """
    if not (isinstance(cls, type) and callable(encode) and callable(decode)):
        raise TypeError("register_encoder takes a class, and two functions: encode and decode.")
    _encoders[cls] = encode, decode


class Codec:
    """Encodes and decodes for one run. It knows by name every class that it has encoded."""

    def __init__(self) -> None:
        self._classes: dict[str, type] = {}
        # An object that occurs twice, as a row of `[[0] * 3] * 3` does, must come back as one.
        self._written: dict[int, tuple[Any, list[Any], int]] = {}  # by id; holds the object alive
        self._shared: dict[int, Any] = {}

    def encode(self, value: Any) -> Any:
        """Return what JSON can hold: a plain value, or a list that starts with a tag."""
        try:
            return self._encode(value)
        finally:
            self._written.clear()

    def decode(self, data: Any) -> Any:
        try:
            return self._decode(data)
        finally:
            self._shared.clear()

    def pack(self, values: np.ndarray) -> Any:
        """Encode an array for the log, where one of numbers must take little time and room."""
        if values.dtype.hasobject:
            return self.encode(values)
        return [values.dtype.str, values.shape, base64.b64encode(values.tobytes()).decode()]

    def unpack(self, data: Any) -> np.ndarray:
        if data[0] == "object":
            return self.decode(data)
        return np.frombuffer(base64.b64decode(data[2]), data[0]).reshape(data[1])

    def put(self, arrays: dict[str, Any], name: str, population: Population) -> None:
        """Add a population's arrays to an archive's. Those of objects are kept as JSON."""
        columns = {f"columns/{key}": values for key, values in population.columns.items()}
        for key, values in ({key: getattr(population, key) for key in _FIELDS} | columns).items():
            if values.dtype.hasobject:
                key, values = f"{key}.json", as_bytes(json.dumps(self.encode(values)).encode())
            arrays[f"{name}/{key}"] = values

    def get(self, arrays: dict[str, Any], name: str) -> Any:
        """Return the population that was `put` under this name, or None."""
        found = {}
        for key, values in arrays.items():
            if key.startswith(f"{name}/"):
                if key.endswith(".json"):
                    values = self.decode(json.loads(values.tobytes()))
                found[key.removeprefix(f"{name}/").removesuffix(".json")] = values
        fields = [found.pop(key) for key in _FIELDS if key in found]
        columns = {key.removeprefix("columns/"): values for key, values in found.items()}
        return Population(fields[0], fields[1], fields[2], columns) if fields else None

    def _encode(self, value: Any) -> Any:
        kind = type(value)
        if kind in _PLAIN:
            return value
        if own := next((cls for cls in kind.__mro__ if cls in _encoders), None):
            data = self._encode(_encoders[own][0](value))
            fitness = getattr(value, "fitness", None)
            fitness = self._encode(fitness) if isinstance(fitness, base.Fitness) else None
            return ["registered", self._name(own), data, self._name(kind), fitness]
        if isinstance(value, np.generic) and not value.dtype.hasobject:
            return ["scalar", _to_text(np.asarray(value))]
        if isinstance(value, gp.Primitive):
            return ["primitive", value.name, *map(self._name, (value.ret, *value.args))]
        if isinstance(kind, gp.MetaEphemeral):
            return ["ephemeral", self._name(kind), self._encode(value.value)]
        if isinstance(value, gp.Terminal):
            symbolic, ret = value.conv_fct is str, self._name(value.ret)
            return ["terminal", value.name, self._encode(value.value), symbolic, ret]
        if not _is_plain_class(kind):
            raise TypeError(
                f"A checkpoint cannot hold a {kind.__qualname__}. Say how with "
                f"evoframe.register_encoder({kind.__name__}, encode, decode), or run without one."
            )
        if id(value) in self._written:
            _, first, label = self._written[id(value)]
            first[4:] = [label]
            return ["same", label]
        content = self._content(value)
        attributes = {k: self._encode(v) for k, v in getattr(value, "__dict__", {}).items()}
        data = ["object", self._name(kind), content, attributes]
        if not isinstance(value, tuple | frozenset):
            self._written[id(value)] = value, data, len(self._written)
        return data

    def _decode(self, data: Any) -> Any:
        if not isinstance(data, list):
            return data
        tag, *fields = data
        if tag == "same":
            return self._shared[fields[0]]
        if tag == "scalar":
            return _from_text(fields[0])[()]
        if tag == "primitive":
            name, ret, *arguments = fields
            return gp.Primitive(name, [self._class(one) for one in arguments], self._class(ret))
        if tag == "ephemeral":
            node = gp.Terminal.__new__(self._class(fields[0]))
            node.value = self._decode(fields[1])
            return node
        if tag == "terminal":
            name, value, symbolic, ret = fields
            node = gp.Terminal(self._decode(value), symbolic, self._class(ret))
            node.name = name
            return node
        return self._registered(*fields) if tag == "registered" else self._object(*fields)

    def _registered(self, name: str, data: Any, kind: str, fitness: Any) -> Any:
        if (cls := self._class(name)) not in _encoders:
            raise LookupError(f"an encoder for {name}, which evoframe.register_encoder gives")
        value = _encoders[cls][1](self._decode(data))
        # An individual's `creator` class adds only a fitness to the class that was registered.
        if type(value) is cls and isinstance(subclass := self._class(kind), creator.MetaCreator):
            try:
                value.__class__ = subclass
            except TypeError:  # an object of a built-in class cannot change it
                value = subclass(value)
        if fitness is not None:
            value.fitness = self._decode(fitness)
        return value

    def _content(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            if not value.dtype.hasobject:
                return _to_text(np.asarray(value))
            return [value.shape, *map(self._encode, value.flat)]
        if isinstance(value, array.array):
            return [value.typecode, value.tolist()]
        if isinstance(value, dict):
            return [[self._encode(key), self._encode(item)] for key, item in value.items()]
        items = [self._encode(item) for item in value] if isinstance(value, _CONTAINERS) else []
        return [value.maxlen, *items] if isinstance(value, deque) else items

    def _object(self, name: str, content: Any, attributes: dict[str, Any], *labels: int) -> Any:
        cls: Any = self._class(name)
        if not _is_plain_class(cls):
            raise LookupError(f"an encoder for {name}, which evoframe.register_encoder gives")
        value: Any
        if issubclass(cls, np.ndarray):
            value = self._array(content).view(cls)
        elif issubclass(cls, array.array):
            value = array.array.__new__(cls, *content)
        elif issubclass(cls, dict):
            value = dict.__new__(cls)
            for key, item in content:
                value[self._decode(key)] = self._decode(item)
        elif issubclass(cls, deque):
            value = deque.__new__(cls)
            deque.__init__(value, map(self._decode, content[1:]), content[0])
        elif issubclass(cls, _CONTAINERS):
            container: Any = next(one for one in _CONTAINERS if issubclass(cls, one))
            items = [self._decode(item) for item in content]
            value = container.__new__(cls, items)
            if container in (list, set):
                container.__init__(value, items)
        else:
            value = object.__new__(cls)
        if attributes:
            vars(value).update({key: self._decode(item) for key, item in attributes.items()})
        self._shared.update(dict.fromkeys(labels, value))
        return value

    def _array(self, content: Any) -> np.ndarray:
        if isinstance(content, str):
            return _from_text(content)
        shape, *items = content
        return np.fromiter(map(self._decode, items), object, len(items)).reshape(shape)

    def _name(self, cls: type) -> str:
        if isinstance(cls, gp.MetaEphemeral):
            name = f"ephemeral:{cls.__name__}"
        elif isinstance(cls, creator.MetaCreator):
            name = f"deap.creator:{cls.__name__}"
        else:
            name = f"{cls.__module__}:{cls.__qualname__}"
        self._classes.setdefault(name, cls)
        return name

    def _class(self, name: str) -> Any:
        """Find a class among those met already, or else in a module that is loaded."""
        if name not in self._classes:
            module, _, path = name.partition(":")
            found: Any = sys.modules.get(module)
            for part in path.split("."):
                found = getattr(found, "__dict__", {}).get(part)
            if module == "ephemeral":
                found = {cls.__name__: cls for cls in gp.MetaEphemeral.cache.values()}.get(path)
            if not isinstance(found, type):
                raise LookupError(f"the class {name.replace(':', '.')}, which isn't defined")
            self._classes[name] = found
        return self._classes[name]


def _is_plain_class(cls: type) -> bool:
    """Whether its items and its ``__dict__`` are all there is to an instance."""
    if cls in _STANDARD or issubclass(cls, base.Fitness):
        return True
    if isinstance(cls, creator.MetaCreator) and cls.__base__ is object:
        return True
    hidden = getattr(cls, "__slots__", ()) or hasattr(cls, "default_factory")
    return issubclass(cls, _CONTAINERS) and not hidden


def as_bytes(content: bytes) -> np.ndarray:
    return np.frombuffer(content, np.uint8)


def _to_text(values: np.ndarray) -> str:
    buffer = io.BytesIO()
    np.save(buffer, values, allow_pickle=False)
    return base64.b64encode(buffer.getvalue()).decode()


def _from_text(text: str) -> np.ndarray:
    return np.lib.format.read_array(io.BytesIO(base64.b64decode(text)), allow_pickle=False)
