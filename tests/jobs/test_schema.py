"""The schema serves an editor as it serves the loader, and agrees with the model."""

import json
from dataclasses import fields

import pytest
import yaml
from jsonschema import Draft7Validator

from runner.bundled import bundled, bundled_jobs
from runner.model.job import Slurm

SCHEMA = json.loads(bundled("schemas/job.schema.json").read_text(encoding="utf-8"))
DEFINITIONS = SCHEMA["definitions"]


def resolved(schema):
    return DEFINITIONS[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema


def test_it_is_a_schema_and_every_key_is_described():
    Draft7Validator.check_schema(SCHEMA)
    parts = [SCHEMA, *SCHEMA["properties"].values(), *DEFINITIONS.values()]
    keys = [item for part in parts for item in part.get("properties", {}).items()]
    assert len(keys) > 140
    assert [key for key, part in keys if not resolved(part).get("description")] == []


def test_its_slurm_keys_are_the_model_s():
    assert list(SCHEMA["properties"]["slurm"]["properties"]) == [f.name for f in fields(Slurm)]


def test_the_defaults_that_it_states_are_the_real_ones(load):
    def defaults(schema):
        parts = {key: resolved(part) for key, part in schema["properties"].items()}
        return {key: part["default"] for key, part in parts.items() if "default" in part}

    least = {"shapes": ["8x4x2", {"op": "syrk", "size": 4}]}
    stated = defaults(SCHEMA) | {"timing": defaults(SCHEMA["properties"]["timing"])}
    assert len(stated) > 20
    assert load(json.dumps(stated | least)) == load(json.dumps(least))


@pytest.mark.parametrize("name", bundled_jobs())
def test_an_editor_accepts_the_bundled_jobs(name):
    Draft7Validator(SCHEMA).validate(yaml.safe_load(bundled_jobs()[name].read_text()))


@pytest.mark.parametrize(
    "change",
    [
        {"itres": 100},
        {"shapes": []},
        {"shapes": ["8x8x0"]},
        {"shapes": [{"size": 0}]},
        {"shapes": [{"size": {"from": 1}}]},
        {"precisions": ["fp32", "fp17"]},
        {"workspace": "128 apples"},
        {"devices": "tpu"},
        {"devices": -1},
        {"timing": {"samples": 0}},
        {"groups": [{"m": 1}]},
        {"env": {"A=B": "1"}},
    ],
)
def test_an_editor_and_the_loader_refuse_the_same(refusal, change):
    job = {"shapes": ["8x8x8"]} | change
    assert not Draft7Validator(SCHEMA).is_valid(job)
    assert refusal(json.dumps(job)).startswith("job.yaml:1:")
