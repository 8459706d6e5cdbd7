"""The layout of every request and response, as the kafka-clients jar describes it."""

import json
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any
from uuid import UUID
from zipfile import ZipFile

from rig import KAFKA_VERSION, kafka_classpath

Message = dict[str, Any]

NO_ID = UUID(int=0)

_BLANKS = {"string": "", "bytes": b"", "records": None, "uuid": NO_ID, "float64": 0.0}


@dataclass(frozen=True)
class Field:
    name: str
    type: str  # Of the items, if it is an array.
    is_array: bool
    versions: range
    tag: int | None
    default: Any
    fields: "tuple[Field, ...]"  # Those of a struct.


@dataclass(frozen=True)
class Api:
    name: str
    key: int
    versions: range
    flexible: range
    request: tuple[Field, ...]
    response: tuple[Field, ...]


@cache
def apis() -> dict[str, Api]:
    jars = map(Path, kafka_classpath().split(":"))
    (path,) = (jar for jar in jars if jar.name == f"kafka-clients-{KAFKA_VERSION}.jar")
    with ZipFile(path) as jar:
        names = (re.fullmatch(r"common/message/(\w+)Request\.json", n) for n in jar.namelist())
        return {name[1]: _api(jar, name[1]) for name in names if name}


def _api(jar: ZipFile, name: str) -> Api:
    request, response = (_read(jar, name + kind) for kind in ("Request", "Response"))
    return Api(
        name,
        request["apiKey"],
        _versions(request["validVersions"]),
        _versions(request["flexibleVersions"]),
        _fields(request, request),
        _fields(response, response),
    )


def _read(jar: ZipFile, name: str) -> Message:
    text = jar.read(f"common/message/{name}.json").decode()
    schema: Message = json.loads(re.sub(r'("(?:[^"\\\n]|\\.)*")|//.*', r"\1", text))
    return schema


def _versions(text: str) -> range:
    if text == "none":
        return range(0)
    first, _, last = text.replace("+", "-32767").partition("-")
    return range(int(first), int(last or first) + 1)


def _fields(struct: Message, schema: Message) -> tuple[Field, ...]:
    common = {each["name"]: each for each in schema.get("commonStructs", [])}
    return tuple(
        Field(
            spec["name"][0].upper() + spec["name"][1:],
            kind := spec["type"].removeprefix("[]"),
            kind != spec["type"],
            _versions(spec["versions"]),
            int(spec["tag"]) if "tag" in spec else None,
            _default(spec),
            _fields(common.get(kind, spec), schema),
        )
        for spec in struct.get("fields", [])
    )


def _default(spec: Message) -> Any:
    kind, given = spec["type"], str(spec.get("default", ""))
    if given == "null":
        return None
    if kind.startswith("[]"):
        return []
    if kind == "bool":
        return given.lower() == "true"
    if "int" in kind[:4]:
        return int(given or "0", 0)
    return given or _BLANKS.get(kind, {})
