"""Turns what names a table into what the program takes."""

import hashlib
import json
import os
import tempfile
import urllib.parse
import urllib.request
from collections.abc import Mapping
from pathlib import Path
from typing import Protocol, runtime_checkable

from ._errors import Invalid


class IcebergCatalog(Protocol):
    name: str
    properties: dict[str, str]


@runtime_checkable
class IcebergTable(Protocol):
    """A `pyiceberg.table.Table`."""

    @property
    def catalog(self) -> IcebergCatalog: ...
    def name(self) -> tuple[str, ...]: ...


@runtime_checkable
class DeltaTable(Protocol):
    """A `deltalake.DeltaTable`."""

    @property
    def table_uri(self) -> str: ...


Table = str | os.PathLike[str] | IcebergTable | DeltaTable


def locate(table: Table) -> tuple[str, dict[str, str], dict[str, str]]:
    """Returns the table's name, the options that lead to it, and the environment, which carries any secrets."""
    if isinstance(table, str):
        return table, {}, dict(os.environ)
    # A cluster's workers could know another table by the same name, so these are worked on here.
    here = {key: value for key, value in os.environ.items() if not key.startswith("TEMPORAL_")} | {"TEMPORAL_CONFIG_FILE": os.devnull}
    if isinstance(table, os.PathLike):
        return os.path.abspath(table), {}, here
    if isinstance(table, DeltaTable):
        uri = table.table_uri
        location = urllib.request.url2pathname(urllib.parse.urlparse(uri).path) if uri.startswith("file:") else urllib.parse.unquote(uri)
        return location, {}, here | _storage_variables(getattr(table, "_storage_options", None) or {})
    if not isinstance(table, IcebergTable):
        raise Invalid(f"A table is a name, a path, or a table of PyIceberg or delta-rs, and not a {type(table).__name__}.")
    kind = type(table.catalog).__name__.removesuffix("Catalog").lower()
    properties = {"type": kind, **table.catalog.properties, "name": table.catalog.name}
    variables = {key: f"ONEROW_CATALOG_{i}" for i, key in enumerate(sorted(properties)) if str(properties[key])}
    segments = (part.replace("%", "%25").replace("/", "%2F").replace("*", "%2A") for part in table.name())
    secrets = {variable: str(properties[key]) for key, variable in variables.items()}
    return "/".join(["iceberg", *segments]), {"config": _config_for(variables)}, here | secrets


def _storage_variables(options: Mapping[str, str]) -> dict[str, str]:
    for key in options:
        if not key.upper().startswith(("AWS_", "AZURE_STORAGE_", "GOOGLE_APPLICATION_")):
            raise Invalid(f"The storage option {key} cannot be passed on. Spell it as the cloud's variable, or use a config.")
    return {key.upper(): value for key, value in options.items()}


def _config_for(variables: Mapping[str, str]) -> str:
    """Writes a config that holds only names. Its path is stable, so that repeating a call resumes its unfinished run."""
    catalog = {key: "${" + variable + "}" for key, variable in variables.items()}
    text = json.dumps({"connections": {"iceberg": {"engine": "iceberg", "catalog": catalog}}})
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "onerow", "catalogs")
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=folder, delete=False) as draft:
        draft.write(text)
    return str(Path(draft.name).replace(folder / f"{hashlib.sha256(text.encode()).hexdigest()[:16]}.yaml"))
