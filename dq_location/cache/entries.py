"""How a result is named and stored.

SQL and seeds may hold a secret, so each result is encrypted with a key that is derived from its inputs:
only someone who has those can find it or read it. Its signature shows any damage.
"""

import dataclasses
import datetime
import decimal
import hashlib
import io
import pickle
import sys
import zlib
from enum import Enum
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any, TypeVar

import msgspec

Kind = TypeVar("Kind", bound=type)

_PACKAGE = Path(__file__).parents[1]
# Their versions can change a result.
_LIBRARIES = ("duckdb", "jinja2", "pyyaml", "sqlglot")
_PLAIN_VALUES: set[type] = {
    datetime.date,
    datetime.datetime,
    datetime.time,
    datetime.timedelta,
    datetime.timezone,
    decimal.Decimal,
}
_SIGNATURE_BYTES = 16
# Setting zlib up takes longer than all else that is done to a small entry.
_WORTH_COMPRESSING = 1000

_encode = msgspec.msgpack.Encoder(order="deterministic").encode


class Damaged(Exception):
    """The entry is not one that this code wrote for these inputs."""


class Entry:
    def __init__(self, inputs: tuple[Any, ...]) -> None:
        """Values among the inputs are told apart by their fields, and mappings have no order."""
        try:
            encoded = _encode(inputs)
        except (UnicodeEncodeError, OverflowError):
            encoded = ascii(inputs).encode()
        self._key = hashlib.sha256(code_version() + encoded).digest()
        self.name = hashlib.sha256(self._key).digest()[:16]

    def sealed(self, value: object) -> bytes | None:
        """None if it holds something that is no data, as a template can arrange."""
        try:
            plain = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
        except (pickle.PicklingError, AttributeError, TypeError, RecursionError):
            return None
        plain = zlib.compress(plain, 1) if len(plain) > _WORTH_COMPRESSING else plain
        return (signature := self._signature(plain)) + self._ciphered(plain, signature)

    def unsealed(self, sealed: bytes) -> Any:
        """Raises `Damaged`."""
        signature = sealed[:_SIGNATURE_BYTES]
        plain = self._ciphered(sealed[_SIGNATURE_BYTES:], signature)
        if signature != self._signature(plain):
            raise Damaged
        try:
            return _Unpickler(
                io.BytesIO(plain if plain[:1] == pickle.PROTO else zlib.decompress(plain))
            ).load()
        except Exception as error:
            raise Damaged from error

    def _signature(self, plain: bytes) -> bytes:
        return hashlib.blake2b(plain, key=self._key, digest_size=_SIGNATURE_BYTES).digest()

    def _ciphered(self, text: bytes, nonce: bytes) -> bytes:
        stream = hashlib.shake_128(self._key + nonce).digest(len(text))
        return (int.from_bytes(text) ^ int.from_bytes(stream)).to_bytes(len(text))


@cache
def code_version() -> bytes:
    """Of the source itself, since a version number does not change with every commit."""
    digest = hashlib.sha256(" ".join([sys.version, *map(metadata.version, _LIBRARIES)]).encode())
    for file in sorted(map(str, _PACKAGE.rglob("*.py"))):
        digest.update(Path(file).read_bytes())
    return digest.digest()


def storable(kind: Kind) -> Kind:
    """Marks a class whose instances hold nothing but data, so that an entry may hold them."""
    _PLAIN_VALUES.add(kind)
    return kind


class _Unpickler(pickle.Unpickler):
    """Imports nothing, and can call nothing but the constructors of plain values."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("builtins", "getattr"):
            return _member
        found = vars(sys.modules[module]).get(name)
        if isinstance(found, type) and (found in _PLAIN_VALUES or _is_our_value(found)):
            return found
        raise pickle.UnpicklingError(f"{module}.{name} is not a plain value")


def _member(kind: type[Enum], name: str) -> Enum:
    """Some versions of Python pickle a member of an enum as a call of `getattr`."""
    return kind.__members__[name]


@cache
def _is_our_value(kind: type) -> bool:
    plain = issubclass(kind, msgspec.Struct | Enum | tuple) or dataclasses.is_dataclass(kind)
    return plain and kind.__module__.startswith(f"{_PACKAGE.name}.")
