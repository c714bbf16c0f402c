"""An account with a trace in every place where the app leaves one."""

from assets.storage.access.app import App
from tests.support.migration import ADA, BEN

SIGNED_IN = "users/000111.abc0222/"


def furnish(migration, scope, name):
    """`name` makes the ids that lie outside the scope. Returns the account's prompt code."""
    app, put = App(migration.services, new_code=iter([f"1{len(name)}1", f"1{len(name)}2"]).__next__), migration.put
    sub = scope.split("/")[1]
    app.recordings.save(scope, "VoiceDrop-a.m4a", b"audio")
    app.articles.save(scope, "VoiceDrop-a", {"title": f"{name}'s diary", "body": "Text"})
    app.community.publish(scope, "VoiceDrop-a", f"post-{name}", name)
    app.community.report(f"post-{name}", "admin")
    app.referrals.invite_code(scope, name)
    app.referrals.record_visit(f"203.0.113.{len(name)}", scope)
    app.accounts.sign_in(scope, "apple_sub", f"earlier-{name}")
    app.accounts.sign_in(scope, "apple_sub", f"later-{name}", email=f"{name}@example.com")
    app.accounts.save_push_token(scope, f"token-{name}")
    for item in ("p_off", "p_on"):
        app.prompts.count_import(code := app.prompts.share(scope, item, "Shorten", "Cut it."))
    app.prompts.stop_sharing(scope, "p_off")
    put(f"{scope}WECHAT.json", {"secret": name})
    put(f"shares/link-{name}", f" {scope}articles/VoiceDrop-a.json\n")
    put(f"shares/9{len(name)}", {"type": "prompt", "sub": sub, "instruction": "Unknown to D1.", "importCount": 2})
    put(f"community/comments/post-{name}/0a.json", {"text": "Nice"})
    put(f"llmlogs/2026-07-01/1-{name}.json", {"meta": {"user_scope": scope}})
    put(f"llmlogs/2026-07-01/2-{name}.json", f'{{"source":"agent","user_scope":"users\\/{sub}\\/"}}')
    put(f"llmlogs/2026-07-01/3-{name}.json", f'{{"user_scope":"{scope}","cut sho')
    put(f"minelogs/2026-07-01/1-{name}.json", {"audioKey": f"{scope}VoiceDrop-a.m4a"})
    put(f"feedback/2026-08-10/1-{name}.json", {"scope": scope, "text": "Hello"})
    put(f"ops/feedback-last/{sub}.json", {"at": 1})
    migration.sql(f"INSERT INTO engagement VALUES ('post-{name}', 'users/test-1/', 'like', 1)", "reco")
    migration.sql(f"INSERT INTO engagement VALUES ('post-other', '{scope}', 'view', 1)", "reco")
    migration.sql(f"INSERT INTO account VALUES ('{scope}', 5, 5, 0, 1, 1)", "usage")
    return code


def two_accounts(migration, phase="dual-write", scope=ADA):
    """Returns how both sides stood before `scope` existed. It then borrows Ben's code and reports his post."""
    migration.set_phase("r2-only" if phase == "r2-only" else "dual-write")
    bens_code = furnish(migration, BEN, "benjamin")
    migration.backfill()
    before = snapshot(migration)
    furnish(migration, scope, "ada")
    app = App(migration.services)
    app.prompts.borrow(scope, "p_borrowed", bens_code)
    app.community.report("post-benjamin", scope, "ada's reason")
    migration.put("market/prompt-market-cache.json", {"items": ["ada's prompt"]})
    migration.backfill()
    migration.set_phase(phase)
    migration.forget_calls()
    return before


def snapshot(migration):
    """Every object, and every row outside the money ledger."""
    bucket = migration.bucket.inner
    found = {listed.key: bucket.get(listed.key).body for listed in bucket.listing("")}
    for table in migration.catalogue.schemas:
        if table.database != "usage":
            found[table.name] = sorted(migration.sql(f"SELECT * FROM {table.name}", table.database).rows)
    return found


def records(migration):
    """All of `ops`, as text."""
    names = migration.sql("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB '_cf*'", "ops").rows
    return str([migration.sql(f"SELECT * FROM {name}", "ops").rows for (name,) in names])
