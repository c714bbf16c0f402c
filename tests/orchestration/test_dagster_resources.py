"""The resources, as the server's runs get them."""

import psutil
import pytest

from assets.steps import records_errors
from orchestration.builder import join_definitions
from orchestration.dagster_resources import resources_from
from orchestration.launch import open_instance
from resources.services import Services
from resources.settings import Settings


def definitions(settings):
    return join_definitions(settings, resources_from(settings))


def test_a_job_names_only_the_resources_that_it_uses(settings):
    defs = definitions(settings)

    def used_by(job):
        ops = defs.resolve_job_def(job).graph.iterate_op_defs()
        return {key for op in ops for key in op.required_resource_keys} & {"stores", "databases", "signer"}

    assert used_by("probe_round") == {"databases", "signer"}
    assert used_by("calibrate") == {"signer"}
    assert used_by("backfill") == {"databases", "stores"}


def test_what_was_not_asked_for_cannot_be_used(services):
    with pytest.raises(AssertionError, match="`stores`"):
        _ = Services.using(services.databases).bucket


def test_a_run_closes_its_databases_and_records_no_secret(tmp_path):
    settings = Settings(home=tmp_path, cloudflare_api_token="s3cret-token", signer={"token": "s3cret-token"})
    with open_instance(settings) as instance:
        result = definitions(settings).resolve_job_def("registry_sync").execute_in_process(instance=instance)
    assert result.success
    (ops,) = tmp_path.rglob("ops.sqlite*")
    assert str(ops) not in [file.path for file in psutil.Process().open_files()]
    assert not [file for file in tmp_path.rglob("*") if file.is_file() and b"s3cret" in file.read_bytes()]


def test_every_step_records_its_errors(settings):
    def plain():
        pass

    def generator():
        yield

    def is_wrapped(function):
        codes = [records_errors(plain).__code__, records_errors(generator).__code__]
        return function.__code__ in codes or ("__wrapped__" in vars(function) and is_wrapped(function.__wrapped__))

    jobs = definitions(settings).resolve_all_job_defs()
    steps = {op.name: op.compute_fn.decorated_fn for job in jobs for op in job.graph.iterate_op_defs()}
    assert len(steps) > 10
    assert [name for name, function in steps.items() if not is_wrapped(function)] == []
