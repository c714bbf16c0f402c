import pytest

from assets.advice import JOB_OF_COMMAND, for_the_browser
from orchestration.builder import build_definitions


@pytest.mark.parametrize(
    ("message", "advice"),
    [
        ("Run `edgekeeper init --take-over`.", "Run the job `take_over`."),
        ("No. `edgekeeper diff a` lists them, or add --force.", "No. The job `diff` lists them, or set `force: true`."),
        ("Run with `--confirm a=12`, or set `confirm` in the launchpad.", "Run with `confirm: {a: 12}`."),
        ("Start `edgekeeper worker`.", "Start `edgekeeper worker`."),
    ],
)
def test_advice_names_jobs_and_fields_where_the_browser_has_them(message, advice):
    assert for_the_browser(message) == advice


def test_every_job_that_advice_names_exists(services):
    assert set(JOB_OF_COMMAND.values()) <= {job.name for job in build_definitions(services).jobs}
