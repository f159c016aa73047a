"""The deployment files against their schemas and the real command line. None of them is applied."""

import json
import re
import shlex
import subprocess
import sys
from importlib.resources import files

import jsonschema
import pytest
import yaml

from jobs.job_file import read_job
from sentibank.lake import schemas
from tests.support import EXAMPLES, ROOT
from tests.support.commands import parse

INFRA = ROOT / "infra"
MANIFESTS = [
    document for path in sorted(INFRA.glob("kuberay/*.yaml")) for document in yaml.safe_load_all(path.read_text())
]
RAY_JOBS = [document for document in MANIFESTS if document["kind"].startswith("Ray")]


def strict(schema):
    """Kubernetes would drop an unknown field in silence."""
    if isinstance(schema, dict):
        closed = {"additionalProperties": False} if schema.get("type") == "object" and "properties" in schema else {}
        return {key: strict(value) for key, value in schema.items()} | closed
    return schema


@pytest.mark.parametrize("manifest", RAY_JOBS, ids=lambda manifest: manifest["metadata"]["name"])
def test_a_manifest_fits_kuberays_schema_and_runs_a_real_command(shared, manifest):
    definition = yaml.load(
        (shared / "kuberay" / f"ray.io_{manifest['kind'].lower()}s.yaml").read_text(), yaml.CSafeLoader
    )
    (version,) = (version for version in definition["spec"]["versions"] if version["name"] == "v1")
    jsonschema.Draft4Validator(strict(version["schema"]["openAPIV3Schema"])).validate(manifest)
    job = manifest["spec"].get("jobTemplate", manifest["spec"])
    assert len(manifest["metadata"]["name"]) <= 36
    assert job["rayClusterSpec"]["authOptions"] == {"mode": "token"}
    assert parse(shlex.split(job["entrypoint"])[1:])


def test_the_job_files_and_the_cron_line_are_valid(tmp_path):
    (config,) = (document for document in MANIFESTS if document["kind"] == "ConfigMap")
    (tmp_path / "job.toml").write_text(config["data"]["job.toml"])
    assert read_job(str(tmp_path / "job.toml")).lake.startswith("s3://")
    (tmp_path / "all.toml").write_text(re.sub(r"# (?=\w+ = |\")", "", (EXAMPLES / "nightly.toml").read_text()))
    assert read_job(str(tmp_path / "all.toml")).resources.gpus == 4
    assert parse(re.search(r"bin/sentibank ([^>]+)", (INFRA / "crontab").read_text())[1].split()) == "nightly"


def test_the_launcher_file_fits_rays_schema():
    launcher = yaml.safe_load((INFRA / "aws" / "cluster.yaml").read_text())
    jsonschema.validate(launcher, json.loads(files("ray").joinpath("autoscaler/ray-schema.json").read_text()))
    assert launcher["head_node_type"] in launcher["available_node_types"]


def test_the_bucket_policy_lets_only_the_job_write_and_only_the_lake():
    statements = json.loads((INFRA / "aws" / "bucket-policy.json").read_text())["Statement"]
    (writing,) = (statement for statement in statements if "s3:PutObject" in statement["Action"])
    assert writing["Resource"].endswith("/lake/*")


def test_athena_gets_every_column_of_every_table():
    printed = subprocess.check_output([sys.executable, INFRA / "aws" / "athena.py", "s3://b/lake"], text=True)
    tables = {
        match[1]: re.findall(r"`(\w+)` ", match[2])
        for match in re.finditer(r"EXISTS `(\w+)` \((.*?)\n\)", printed, re.S)
    }
    assert tables == {name: schema.names for name, schema in (schemas.TABLES | {"runs": schemas.RUNS}).items()}
