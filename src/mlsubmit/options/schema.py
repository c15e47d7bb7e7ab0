"""The JSON Schema of job files, for editors, made from the declaration of options."""

from typing import Any

from mlsubmit.options.jobfile import FORMAT_VERSION, SYNONYMS
from mlsubmit.options.spec import OPTIONS


def job_schema() -> dict[str, Any]:
    options = {name: {"description": o.help, **o.kind.schema} for name, o in OPTIONS.items()}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "mlsubmit job file",
        "type": "object",
        "additionalProperties": False,
        "properties": {
            "version": {"description": "The file's format.", "const": FORMAT_VERSION},
            "profile": {"description": "The profile to take defaults from.", "type": "string"},
            **options,
            **{synonym: {"$ref": f"#/properties/{name}"} for synonym, name in SYNONYMS.items()},
        },
    }
