"""What must hold, judged from the rows and objects themselves and without the engine's own rules."""

import json
import re
from collections import Counter

from assets.storage.catalogue import Kind, Outcome
from assets.storage.catalogue.schema import row_digest

TIMES = {"invites": "ts", "user_profiles": "last_seen_at", "push_tokens": "updated_at", "recordings": "uploaded"}
# Elsewhere a time or a maximum always decides.
CAN_CONFLICT = {"identities", "user_profiles", "prompt_shares", "community_reports"}
GOING_BACK = "going back from cut-over"
SOURCES = {
    "recordings": "{user_sub}{leaf}",
    "mining_queue": "{user_sub}{path}",
    "push_tokens": "{user_sub}push-token.json",
    "user_profiles": "{user_sub}ACCOUNT.json",
    "community_reports": "community/reports/{share_id}.json",
    "community_posts": "community/{share_id}.json",
    "shares": "shares/{code}",
}
OBJECTS = SOURCES | {"prompt_shares": "{user_sub}prompt-shares.json", "invites": "invites/{code}"}


class Oracle:
    def __init__(self, world, tables, log):
        self.world, self.tables, self.log = world, tables, log
        self.phase = "r2-only"
        self.deleted = set()  # Accounts whose deletion has finished.
        self.imports = Counter()  # By code: those that were asked for.
        self.causes = set()  # Why the two sides might truly disagree.
        self.changes = Counter()  # By writer.
        self.objects_written_at = {}  # By key: when the app last put or deleted it.
        self._in_both_at = {}  # By table and key: when the app last wrote the row, if it wrote its object too.
        self._rows = {table: {} for table in tables}
        self._apps = {}  # By table and key: the row as the app last wrote it, while the app has not deleted it.
        self._writers, self._flips = {}, Counter()
        self._dropped = {}  # By table and key: the row that the app last deleted.
        self._returned, self._handed_over = set(), []
        self._written = []  # Every row that a run has written.
        self.late = {}  # By table and key: what this run inserted after its source or its account had gone.

    def observe(self, writer, statements, *, is_in_both=False):
        """After each request to an app's database."""
        if all(sql.startswith(("SELECT", "PRAGMA")) for sql, _ in statements):
            return
        for table in self.tables:
            earlier, self._rows[table] = self._rows[table], self.world.rows(table)
            for key in sorted(earlier.keys() | self._rows[table].keys()):
                before, after = earlier.get(key), self._rows[table].get(key)
                if before != after:
                    self.log(f"  {writer}: {table.name} {_brief(before)} -> {_brief(after)}")
                    self.changes[writer] += 1
                    self._judge(writer, table, key, before, after)
                    if writer == "app":
                        is_mirrored = is_in_both and self.phase != "r2-only"
                        self._in_both_at[table, key] = self.world.clock() if is_mirrored else None

    def note_returning_users(self):
        profiles = [row for table, rows in self._rows.items() if table.name == "user_profiles" for row in rows.values()]
        written = {row["user_sub"] for row in profiles if row["last_seen_at"] == self.world.clock()}
        self._returned |= {user for user in self.deleted if user in written or self._body(f"{user}ACCOUNT.json")}
        self.deleted -= self._returned

    def assert_late_rows_were_noticed(self, report):
        """The app can delete between a run's look and its write. Once the app reads D1, that run must notice."""
        for (table, key), row in self.late.items() if self.phase != "r2-only" else ():
            is_pending = key in _named(report, table, Outcome.PENDING)  # Another account has just taken its key.
            if self._rows[table].get(key) == row and self._is_orphan(table, row) and not is_pending:
                # A run has only so many looks. If the app wins every one, the run must end red and name the row.
                assert key in _named(report, table, Outcome.EXTRA), f"a late row went unnoticed: {key}"
                assert self._flips[table, key] > 2, f"a late row stayed: {key}"

    def enter(self, phase):
        """From cut-over on every row of a moved table is the app's."""
        if self.phase == "cut-over":  # From here on, a change to an object counts again.
            self._in_both_at |= dict.fromkeys(self._apps, self.world.clock())
        self.phase = phase
        for table in [table for table in self.tables if table.kind is Kind.MOVED and phase == "cut-over"]:
            self._apps |= {(table, key): row for key, row in self._rows[table].items()}
            self._writers |= {(table, key): "app" for key in self._rows[table]}
            self._handed_over += self._rows[table].values()

    def assert_gone(self, accounts, report=None):
        """While the app is at work, a row whose object it has only just rewritten may wait as `pending`."""
        for table, rows in self._rows.items():
            for key in rows.keys() - (_named(report, table, Outcome.PENDING) if report else set()):
                row = rows[key]
                assert row.get(table.owner) not in accounts, f"a deleted account's row remains in {table.name}: {key}"
                if table.name == "share_stats" and self._writers[table, key] != "app" and self.phase != "cut-over":
                    sharer = f"users/{self._body(f'shares/{key[0]}').get('sub')}/"
                    assert self._apps.get((table, key)) or sharer not in accounts, f"a deleted account's count: {key}"

    def assert_converged(self, report):
        """After a quiet reconcile. Returns the conflicts."""
        self.assert_gone(self.deleted)
        conflicts = 0
        for name, found in report.tables.items():
            left = [(f.outcome.value, f.key, f.reason) for f in found.comparison.findings if f.outcome != "expected"]
            # The app writes this one object after cut-over too, so a failed half leaves it stranded.
            may_strand = name == "push_tokens" and self.phase == "cut-over" and "a failed half" in self.causes
            assert found.parity.holds or may_strand, f"{name} is out of parity: {left}"
            assert {outcome for outcome, _, _ in left} <= {"stranded" if may_strand else "conflict"}, f"{name}: {left}"
            for conflict in found.comparison.having(Outcome.CONFLICT):
                change = conflict.change
                is_one_sided = found.table.kind is Kind.MOVED and change and not (change.before and change.after)
                assert name in CAN_CONFLICT or is_one_sided or GOING_BACK in self.causes, (
                    f"a conflict where a rule decides, in {name}: {left}"
                )
                has_cause = self.causes or (change and change.owner in self.deleted)
                assert has_cause or self._is_claimed_twice(name, conflict), f"a conflict with no cause: {left}"
                conflicts += 1
            is_moved = found.table.kind is Kind.MOVED
            for key, row in self._rows[found.table].items() if is_moved else ():
                is_back = row == self._dropped.get((found.table, key)) and self._writers[found.table, key] != "app"
                # After a lost reply an insert is repeated, and nothing takes back a row that outlives its object.
                is_back &= not (found.table.outlives_objects and self._written.count(row) > 1)
                assert not is_back or row.get(found.table.owner) in self._returned, f"a deleted row came back: {key}"
            is_frozen = is_moved and (self.phase == "cut-over" or GOING_BACK in self.causes)
            if not (is_frozen or found.comparison.having(Outcome.CONFLICT)) and (
                check := getattr(self, f"_check_{name}", None)
            ):
                check(self._rows[found.table])
        return conflicts

    def _judge(self, writer, table, key, before, after):
        was_apps, apps = self._writers.get((table, key)) == "app", self._apps.get((table, key))
        self._writers[table, key] = writer
        self._flips[table, key] += writer != "app"
        if writer == "erase":
            self._apps.pop((table, key), None)
            return
        if writer == "app":
            self._apps[table, key] = after
            self._dropped[table, key] = None if after else before
        else:
            if (
                apps
                and table.kind is Kind.MOVED
                and (self._is_also_a_runs(apps) or self._is_outdated(table, key, apps))
            ):
                was_apps = apps = self._apps[table, key] = None
            self._written.append(after)
            if not before and self._is_orphan(table, after):
                self.late[table, key] = after
            is_restored = writer == "undo" and not before  # As the operator asked, in any phase.
            is_frozen = table.kind is Kind.MOVED and self.phase == "cut-over"
            assert is_restored or not is_frozen, "a moved table changed after cut-over"
            if writer == "undo":
                is_a_runs = not before or before in self._written or self._is_also_a_runs(before)
                assert is_a_runs, "an undo changed a row that is not as a run left it"
            elif before and after and (was_apps or table.kind is Kind.MOVED):
                _assert_not_older(table, before, after, is_apps=was_apps)
            if table.kind is Kind.MOVED and apps:
                assert after, "the app's own row was deleted"
                _assert_not_older(table, apps, after, is_apps=True)
        if table.name == "share_stats" and after:
            assert after["import_count"] <= self.imports[key[0]], "an import was counted twice"
            assert writer == "undo" or after["import_count"] >= (before or after)["import_count"], "a counter fell"

    def _is_also_a_runs(self, row):
        """The app wrote the very row that a run inserted, or sent without learning its fate: it may be either's."""
        inserts = "SELECT after_digest FROM journal_rows AS entry JOIN journal_requests AS request ON id = request"
        inserts += " WHERE action = 'insert' AND coalesce(entry.state, request.state) != 'skipped'"
        sent = self.world.databases["ops"].execute(inserts).rows
        return row not in self._handed_over and (row_digest(tuple(row.values())),) in sent

    def _is_outdated(self, table, key, row):
        """The app wrote this row to both sides, and a later request changed or deleted its object alone."""
        at = self._in_both_at.get((table, key))
        return at and self.objects_written_at.get(OBJECTS.get(table.name, "").format(**row), 0) > at

    def _is_orphan(self, table, row):
        if table.name == "articles":
            return not any(key.startswith(f"{row['user_sub']}articles/{row['stem']}.") for key in self.world.objects)
        is_sourceless = table.name in SOURCES and SOURCES[table.name].format(**row) not in self.world.objects
        return is_sourceless or row.get(table.owner) in self.deleted

    def _is_claimed_twice(self, name, conflict):
        lists = [self._body(key)["byItem"] for key in self.world.objects if key.endswith("prompt-shares.json")]
        own = [item["code"] for items in lists for item in items.values() if not item.get("borrowed")]
        return name == "prompt_shares" and conflict.wanted and own.count(conflict.wanted[2]) > 1

    def _check_articles(self, rows):
        wanted = {}
        for (user, stem, extension), key in self._matching(r"(users/[^/]+/)articles/(.+)\.(json|empty)"):
            row = wanted.setdefault((user, stem), [None, 0])
            row[extension == "empty"] = 1 if extension == "empty" else self._body(key)["title"]
        stored = {
            key: [row["entry"] and json.loads(row["entry"])["title"], row["flag_empty"]] for key, row in rows.items()
        }
        assert stored == wanted

    def _check_recordings(self, rows):
        assert rows.keys() == {parts for parts, _ in self._matching(r"(users/[^/]+/)(.+\.m4a)")}

    def _check_mining_queue(self, rows):
        def state(user, stem):
            found = [extension for extension in ("json", "empty") if f"{user}articles/{stem}.{extension}" in objects]
            return {"json": "mined", "empty": "empty"}[found[0]] if found else "pending"

        objects, audio = self.world.objects, self._matching(r"(users/[^/]+/)(.+\.m4a)")
        wanted = {(user, leaf): state(user, leaf[:-4]) for (user, leaf), _ in audio}
        assert {key: row["mine_state"] for key, row in rows.items()} == wanted

    def _check_push_tokens(self, rows):
        for parts, key in self._matching(r"(users/[^/]+/)push-token\.json"):
            assert rows[parts]["updated_at"] >= self._body(key)["updatedAt"]

    def _check_invites(self, rows):
        for parts, key in self._matching("invites/(.+)"):
            assert self._body(key)["owner"] in self.deleted or rows[parts]["ts"] >= self._body(key)["ts"]

    def _check_share_stats(self, rows):
        for parts, key in self._matching("shares/(.+)"):
            share, stored = self._body(key), rows.get(parts, {"import_count": 0})
            assert f"users/{share['sub']}/" in self.deleted or stored["import_count"] >= share["importCount"]

    def _check_community_posts(self, rows):
        posts = {parts: self._body(key) for parts, key in self._matching(r"community/([^/]+)\.json")}
        titles = {key: self._body(post["articleKey"]).get("title") for key, post in posts.items()}
        assert {key: row["title"] for key, row in rows.items()} == {
            key: title for key, title in titles.items() if title
        }
        reported = next(rows for table, rows in self._rows.items() if table.name == "community_reports")
        assert not {key for key, row in rows.items() if not row["hidden"]} & reported.keys(), "a reported post is shown"

    def _matching(self, pattern):
        return [(found.groups(), key) for key in self.world.objects if (found := re.fullmatch(pattern, key))]

    def _body(self, key):
        return json.loads(self.world.objects[key][1]) if key in self.world.objects else {}


def _named(report, table, outcome):
    return {finding.key for finding in report.tables[table.name].comparison.having(outcome)}


def _assert_not_older(table, before, after, *, is_apps):
    if time := TIMES.get(table.name):
        assert after[time] >= before[time], "a newer row was overwritten"
    for name, old in before.items() if is_apps else ():
        if old is None or after[name] == old:
            continue
        if table.kind is Kind.DERIVED:
            assert name == "preview" or _serial(after[name] or "v999") >= _serial(old), "a newer row was overwritten"
        elif table.name == "share_stats":
            assert after["import_count"] > before["import_count"], "a counter fell"
        elif table.name == "prompt_shares":
            assert after["created_at"] > before["created_at"], f"the app's {name} was overwritten by an older one"
        else:
            assert time, f"the app's {name} was overwritten"
            assert after[time] > before[time], f"the app's {name} was overwritten by one that is no newer"


def _serial(value):
    return int(found[1]) if (found := re.search(r"\bv(\d+)\b", str(value))) else 0


def _brief(row):
    return row and tuple(row.values())
