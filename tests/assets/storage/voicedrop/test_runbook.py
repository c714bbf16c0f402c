"""What the app does around each step of a migration, and what must come of it."""

import pytest

from assets.storage.actions.phase import change_phase
from assets.storage.catalogue import Phase
from tests.support.migration import ADA, BEN, post, prompt

REPORT = {"status": "pending", "firstAt": 1, "reporters": [{"by": "one", "at": 1}]}


@pytest.fixture
def m(migration):
    migration.put(f"{ADA}CONFIG.json")
    migration.put(f"{BEN}CONFIG.json")
    return migration


def move_to(m, phase, *, force=False):
    return change_phase(m.services, m.catalogue, m.catalogue.tables, Phase(phase), force=force, run_id="phase")


def test_a_sign_in_and_a_report_after_the_last_reconcile_are_there_for_dual_write(m):
    m.put("community/P1.json", post("P1"))
    m.reconcile()
    m.put("links/apple-ada.json", {"scope": ADA, "linkedAt": 1}, settled=False)
    m.put(f"{ADA}ACCOUNT.json", {"appleSub": "ada"}, settled=False)
    m.put("community/reports/P1.json", REPORT, settled=False)
    assert not move_to(m, "dual-write").refusal
    assert (m.column("identities", "user_sub"), m.column("user_profiles", "apple_sub")) == ([ADA], ["ada"])
    assert (m.column("community_reports", "share_id"), m.column("community_posts", "hidden")) == (["P1"], [1])


@pytest.mark.parametrize("has_link", [True, False])
def test_one_sign_in_id_in_two_accounts_is_named(m, has_link):
    for scope in (ADA, BEN):
        m.put(f"{scope}ACCOUNT.json", {"appleSub": "ada"})
    if has_link:
        m.put("links/apple-ada.json", {"scope": ADA, "linkedAt": 1})
    assert m.reconcile().tables["user_profiles"].parity.outcomes["conflict"] == (1 if has_link else 2)


@pytest.mark.parametrize("phase", ["r2-only", "dual-write"])
def test_a_count_outlasts_switching_sharing_off_and_on(m, phase):
    m.put("shares/1234", prompt(ADA, importCount=3))
    m.backfill()
    m.set_phase(phase)
    m.remove("shares/1234")
    assert m.reconcile().tables["share_stats"].parity.outcomes == {"expected": 1}
    m.put("shares/1234", prompt(ADA, importCount=0))
    assert m.reconcile().tables["share_stats"].parity.outcomes == {"expected": 1}
    assert m.column("share_stats", "import_count") == [3]


@pytest.mark.parametrize("is_seen_gone", [True, False])
@pytest.mark.parametrize("phase", ["r2-only", "dual-write"])
def test_one_more_read_by_a_deleted_accounts_phone_brings_nothing_back(m, phase, is_seen_gone):
    m.put("invites/A", {"owner": ADA, "name": "Ada", "ts": 1})
    m.put("invites/B", {"owner": BEN, "ts": 1})
    for scope in (ADA, BEN):
        m.put(f"refhits/192.0.2.1/{m.clock()}", {"owner": scope})
    m.backfill()
    m.set_phase(phase)
    m.remove(f"{ADA}CONFIG.json")
    for table in ("invites", "refhits") if phase == "dual-write" else ():
        m.sql(f"DELETE FROM {table} WHERE owner = '{ADA}'")
    if is_seen_gone:
        m.reconcile()
    m.put(f"{ADA}style.json", {})
    m.reconcile()
    # In r2-only, nothing shows a deletion that was over before a comparison.
    assert len(m.rows("invites")) == len(m.rows("refhits")) == 1 + (phase == "r2-only" and not is_seen_gone)


@pytest.mark.parametrize("is_compared", [True, False])
def test_a_share_withdrawn_during_cut_over_stays_withdrawn(m, is_compared):
    shares = {"p_1": {"code": "1111", "createdAt": "then"}}
    m.put(f"{ADA}prompt-shares.json", {"byItem": shares})
    move_to(m, "cut-over", force=True)
    m.sql("DELETE FROM prompt_shares")
    move_to(m, "dual-write", force=True) if is_compared else m.set_phase("dual-write")
    m.put(f"{ADA}prompt-shares.json", {"byItem": shares | {"p_2": {"code": "2222", "createdAt": "now"}}})
    m.reconcile()
    assert m.column("prompt_shares", "code") == ["2222"]


@pytest.mark.parametrize(("mode", "reports"), [("backfill", ["P1"]), ("reconcile", [])])
def test_a_resolved_report_hides_no_post(m, mode, reports):
    m.put("community/P1.json", post("P1"))
    m.put("community/reports/P1.json", REPORT)
    m.backfill()
    m.remove("community/reports/P1.json")
    m.sql("UPDATE community_posts SET hidden = 0", "reco")
    m.run(mode)
    assert (m.column("community_posts", "hidden"), m.column("community_reports", "share_id")) == ([0], reports)


def test_two_reports_at_once_make_no_conflict(m):
    m.set_phase("dual-write")
    m.put("community/reports/P1.json", REPORT | {"firstAt": 2})
    reporters = '[{"by":"two","at":1},{"by":"one","at":2}]'
    m.insert("community_reports", share_id="P1", status="pending", first_at=1, reporters=reporters)
    assert m.reconcile().tables["community_reports"].parity.outcomes == {"expected": 1}
