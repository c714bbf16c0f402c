import subprocess
import sys

import dagster as dg
import pytest

from assets.checks import Check, CheckResult, Severity

CHECK = Check(("d1", "core", "orders"), "totals_add_up", "Each total is the sum of its lines.", Severity.WARNING)
FAILED = CheckResult(False, "One does not.", {"count": 1}, [{"order": "[a](b)", "off_by": 2.5}])


def from_an_asset(result, instance):
    @dg.multi_asset(specs=[dg.AssetSpec(CHECK.key.asset_key)], check_specs=[CHECK.spec()])
    def orders():
        yield dg.MaterializeResult(asset_key=CHECK.key.asset_key)
        yield CHECK.output(result)

    dg.materialize([orders], instance=instance)


def from_an_op(result, instance):
    @dg.op
    def report(context):
        context.log_event(CHECK.evaluation(result))

    dg.GraphDefinition("reporting", node_defs=[report]).execute_in_process(instance=instance)


def without_a_run(result, instance):
    instance.report_runless_asset_event(CHECK.evaluation(result))


def recorded(report, result):
    with dg.DagsterInstance.ephemeral() as instance:
        report(result, instance)
        return instance.get_latest_asset_check_evaluation_record(CHECK.key).evaluation


@pytest.mark.parametrize("report", [from_an_asset, from_an_op, without_a_run])
def test_a_result_is_recorded_whole(report):
    found = recorded(report, FAILED)
    assert (found.passed, found.severity, found.description) == (False, dg.AssetCheckSeverity.WARN, "One does not.")
    assert found.metadata["count"].value == 1
    assert [record.data for record in found.metadata["examples"].records] == FAILED.examples


def test_a_result_may_be_more_severe_than_its_check():
    found = recorded(from_an_op, CheckResult(False, "All are wrong.", severity=Severity.ERROR))
    assert (found.severity, found.metadata) == (dg.AssetCheckSeverity.ERROR, {})


def test_checks_are_made_without_dagster():
    code = "import sys, assets.checks; sys.exit('dagster' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
