"""Reads schemas/openapi.yaml, and checks calls of a real gateway against it."""

import contextlib
import functools
import json
import re
from urllib.parse import urlencode

import jsonschema
import yaml

from harness import ROOT, UnixConnection

JSON = "application/json"
DOCUMENT = yaml.load((ROOT / "schemas/openapi.yaml").read_text(), yaml.CSafeLoader)


def resolved(node):
    """With each $ref replaced by what it names."""
    if isinstance(node, list):
        return [resolved(item) for item in node]
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        assert len(node) == 1, f"what stands beside a $ref is ignored: {node}"
        return resolved(functools.reduce(dict.__getitem__, node["$ref"].split("/")[1:], DOCUMENT))
    return {key: resolved(value) for key, value in node.items()}


def schemas_in(schema):
    """It, and all below it."""
    yield schema
    for part in (*schema.get("properties", {}).values(), *schema.get("oneOf", []), schema.get("items")):
        yield from schemas_in(part) if part else ()


def validator(schema, closed=False):
    """OpenAPI 3.0 is JSON Schema's draft 4, with `nullable`. A `closed` object takes no unknown field."""
    schema = json.loads(json.dumps(schema))
    for part in schemas_in(schema):
        if closed and part.get("type") == "object":
            part.setdefault("additionalProperties", False)
        if part.get("nullable"):
            part["type"] = [part["type"], "null"]
    return jsonschema.Draft4Validator(schema)


def places(schema, value, path=()):
    """Each part of a value, with its path and its schema."""
    yield path, schema, value
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from places(schema["items"], item, (*path, index))
    elif isinstance(value, dict) and "properties" in schema:
        for name, member in value.items():
            yield from places(schema.get("properties", {}).get(name, {}), member, (*path, name))


def fields_of(schema):
    """A field is known by its name and those beside it, wherever its object is used."""
    return {(name, frozenset(schema["properties"])) for name in schema.get("properties", {})}


def fields_below(schema):
    objects = (part for part in schemas_in(schema) if "base64" not in part.get("properties", {}))
    return set().union(*map(fields_of, objects))


def fields_with_values(schema, value):
    return {
        field
        for _, part, members in places(schema, value)
        for field in (fields_of(part) if isinstance(members, dict) else ())
        if members.get(field[0]) not in (None, [])
    }


class Operation:
    def __init__(self, method, path, shared_parameters, definition):
        self.method, self.path, self.definition = method.upper(), path, definition
        self.name = definition["operationId"]
        parameters = shared_parameters + definition.get("parameters", [])
        self.query, self.subjects = (
            {one["name"]: one["schema"] for one in parameters if one["in"] == where}
            for where in ("query", "path")
        )
        self.request = definition.get("requestBody", {}).get("content", {}).get(JSON, {}).get("schema")
        self.reply = definition["responses"]["200"]["content"].get(JSON, {}).get("schema")
        self.access = "anybody" if definition.get("security") == [] else definition.get("x-access", "user")

    def target(self, subjects, query):
        path = self.path.format(**dict(zip(self.subjects, subjects, strict=True)))
        return f"{path}?{urlencode(query)}" if query else path

    def read(self, status, content_type, content):
        """Fails unless the reply is just as described."""
        response = self.definition["responses"]["200" if status == 200 else "default"]
        media_type = content_type.split(";")[0]
        schema = response["content"][media_type]["schema"]
        if media_type != JSON:
            return content
        reply = json.loads(content)
        validator(schema, closed=True).validate(reply)
        assert status == 200 or f"| {status} | `{reply['kind']}` |" in response["description"]
        return reply


OPERATIONS = {
    definition["operationId"]: Operation(method, path, item.get("parameters", []), definition)
    for path, item in resolved(DOCUMENT["paths"]).items()
    for method, definition in item.items()
    if method != "parameters"
}


class Caller:
    """Calls operations by name, on the socket or as a `client` of the HTTPS port, and checks each reply."""

    def __init__(self, grid, client=None):
        self.grid, self.client = grid, client
        self.succeeded, self.fields_seen = set(), set()

    def __call__(self, name, /, *subjects, body=None, status=200, **query):
        """For a request that the document allows."""
        operation = OPERATIONS[name]
        schemas = [*operation.subjects.values(), *(operation.query[parameter] for parameter in query)]
        for schema, value in zip(schemas, [*subjects, *query.values()]):
            validator(schema).validate(value)
        if operation.request and (body is not None or operation.definition["requestBody"].get("required")):
            validator(operation.request).validate(body)
        answered, reply = self.attempt(name, *subjects, body=body, **query)
        assert answered == status, reply
        return reply

    def attempt(self, name, /, *subjects, body=None, **query):
        operation = OPERATIONS[name]
        data = body if body is None or isinstance(body, bytes) else json.dumps(body)
        link = self.client.connect() if self.client else UnixConnection(self.grid.home / "run" / "api.sock")
        with contextlib.closing(link):
            link.request(
                operation.method, operation.target(subjects, query), data, getattr(self.client, "headers", {})
            )
            response = link.getresponse()
            reply = operation.read(response.status, response.headers["Content-Type"], response.read())
        if response.status == 200:
            self.succeeded.add(name)
            self.fields_seen |= fields_with_values(operation.reply, reply) if operation.reply else set()
        return response.status, reply


def as_in_server(path):
    return re.sub(r"\{\w+\}", "*", path)
