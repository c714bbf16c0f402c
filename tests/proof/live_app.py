"""The live app: the access layer, its users, and the faults that it meets. Every value written has a rising number."""

import json
from contextlib import suppress
from itertools import count

from assets.storage.access.app import App
from assets.storage.voicedrop.accounts import link_key
from assets.storage.voicedrop.catalogue import VOICEDROP
from resources.database.statements import Compiled
from resources.errors import DatabaseError, EdgekeeperError, StoreError, TransientDatabaseError
from tests.proof.world import Stepped

SHARDS = ("a", "b")
CODES = ("1001", "1002", "1003", "1004", "1005")
FAULTS = (None,) * 6 + ("D1 fails",) * 3 + ("R2 fails", "a reply is lost")
REMOVALS = {"delete", "unflag", "unrecord", "unshare", "unregister", "lose_token", "resolve"}

# A history keeps to one group of tables, so that its few steps meet on the same rows.
THEMES = {
    "library": (["articles", "recordings"], "save save save flag unflag delete record unrecord read_library"),
    "mining": (["articles", "mining_queue"], "save flag unflag delete record record unrecord"),
    "referrals": (["refhits", "invites"], "visit invite invite read_referrals"),
    "prompts": (["share_stats", "prompt_shares"], "share share count count count unshare borrow"),
    "shares": (["share_stats", "shares"], "share share count count unshare"),
    "sign-in": (["identities", "user_profiles"], "sign_in sign_in sign_in rename read_profile"),
    "push": (["push_tokens"], "register register register unregister lose_token read_token"),
    "community": (["community_reports", "community_posts"], "publish publish save delete report report resolve"),
}


class LiveApp:
    def __init__(self, world, oracle, actions, log, *, is_faultless):
        self.world, self.oracle, self.actions, self.log = world, oracle, actions.split(), log
        self.services, self.serials = world.connect(), count(1)
        self.app = App(self.services, new_code=lambda: self.random.choice(CODES))
        self.random = self.fault = self.running = None
        self.is_faultless = is_faultless
        self.users = [self._new_user(shard) for shard in SHARDS]
        self.services.bucket.before = self._before_bucket
        for name in ("core", "reco"):
            database = self.services.database(name)
            database.before, database.after = self._before_database, self._after_database

    def act(self, random, *, is_stepped=False, removes=False):
        """One request, now or (`is_stepped`) a call at a time."""
        self.finish()
        self.random, self.fault, user = random, random.choice(FAULTS), random.choice(self.users)
        action, self.fault = random.choice(self.actions), None if self.is_faultless else self.fault
        if removes:
            action = random.choice([name for name in self.actions if name in REMOVALS] + ["delete_account"])
        if action == "delete_account" or random.random() < 0.04:
            action, self.fault = "delete_account", None
        self.world.clock.advance(1)
        self.log(f"app: {action} by {user}" + (f", {self.fault}" if self.fault else ""))

        def request():
            with suppress(*[EdgekeeperError] if self.fault or action == "share" else []):
                getattr(self, action)(user, random.choice("xy"), f"v{next(self.serials)}")

        if is_stepped:
            self.running = Stepped(request)
        else:
            request()

    def step(self):
        self.running.step()
        self.running = None if self.running.is_done else self.running

    def finish(self):
        if self.running:
            self.running.finish()
            self.running = None

    def retire(self, user):
        self.users[self.users.index(user)] = self._new_user(user[len("users/anon-")])

    def save(self, user, name, value):
        self.app.articles.save(user, f"VoiceDrop-{name}", {"title": value, "body": "Text"})

    def flag(self, user, name, value):
        self.app.articles.set_flag(user, f"VoiceDrop-{name}", "empty")

    def unflag(self, user, name, value):
        self.app.articles.clear_flag(user, f"VoiceDrop-{name}", "empty")

    def delete(self, user, name, value):
        self.app.articles.delete(user, f"VoiceDrop-{name}")

    def record(self, user, name, value):
        self.app.recordings.save(user, f"VoiceDrop-{name}.m4a", value.encode())

    def unrecord(self, user, name, value):
        self.app.recordings.delete(user, f"VoiceDrop-{name}.m4a")

    def read_library(self, user, name, value):
        self.app.articles.list(user)
        self.app.recordings.list(user)

    def visit(self, user, name, value):
        self.app.referrals.record_visit(name, user, value)

    def invite(self, user, name, value):
        self.app.referrals.invite_code(user, value)

    def read_referrals(self, user, name, value):
        self.app.referrals.attribute(name)
        for key in [key for key in self.world.objects if key.startswith("invites/")]:
            self.app.referrals.invite(key.removeprefix("invites/"))

    def share(self, user, name, value):
        self.app.prompts.share(user, f"p_{name}", "Label", value)

    def unshare(self, user, name, value):
        self.app.prompts.stop_sharing(user, f"p_{name}")

    def borrow(self, user, name, value):
        self.app.prompts.borrow(user, f"p_{name}", self._some_code())

    def count(self, user, name, value):
        self.oracle.imports[code := self._some_code()] += 1
        self.app.prompts.count_import(code)

    def sign_in(self, user, name, value):
        """An id that a deleted account left behind brings that account back."""
        try:
            self.app.accounts.sign_in(user, "apple_sub", name, email=value, name=value)
        finally:
            self.oracle.note_returning_users()

    def rename(self, user, name, value):
        self.app.accounts.save_profile(user, **{"avatar" if name == "x" else "name": value})

    def read_profile(self, user, name, value):
        self.app.accounts.profile(user)

    def register(self, user, name, value):
        self.app.accounts.save_push_token(user, value, "dev" if name == "x" else None)

    def unregister(self, user, name, value):
        self.app.accounts.drop_push_token(user)

    def lose_token(self, user, name, value):
        """A client may delete any of its objects, and the row stays."""
        self.oracle.causes.add("an object deleted alone")
        self.services.bucket.delete([f"{user}push-token.json"])

    def read_token(self, user, name, value):
        self.app.accounts.push_token(user)

    def publish(self, user, name, value):
        self.save(user, name, value)
        self.app.community.publish(user, f"VoiceDrop-{name}", _post_id(user, name), value)

    def report(self, user, name, value):
        self.app.community.report(_post_id(self.random.choice(self.users), name), user, value)

    def resolve(self, user, name, value):
        self.app.community.resolve(_post_id(user, name))

    def delete_account(self, user, *_):
        """In the app's own order: rows before objects, with no tombstone, and with all that it leaves behind."""
        self.retire(user)
        bucket, uses_d1 = self.services.bucket, self.oracle.phase != "r2-only"

        def sql(database, *statements):
            if uses_d1:
                self.services.database(database).send([Compiled(statement, [user]) for statement in statements])

        def body(key):
            return json.loads(self.world.objects[key][1]) if key in self.world.objects else {}

        for post in [body(key) for key in self.world.objects if key.startswith("community/")]:
            if post.get("owner") == user:
                bucket.delete([f"community/{post['shareId']}.json", f"community/reports/{post['shareId']}.json"])
                sql("core", f"DELETE FROM community_reports WHERE share_id = '{post['shareId']}' AND ?1 NOT NULL")
        sql("reco", "DELETE FROM community_posts WHERE owner = ?1")
        listed = body(f"{user}prompt-shares.json").get("byItem", {}).values() if self.oracle.phase != "cut-over" else ()
        stored = self.world.rows(VOICEDROP.table("prompt_shares")).values() if uses_d1 else ()
        claims = [*listed, *(row for row in stored if row["user_sub"] == user)]
        codes = sorted({claim["code"] for claim in claims if not claim.get("borrowed")})
        bucket.delete([f"shares/{code}" for code in codes])
        tables = ("prompt_shares", "articles", "recordings", "identities", "user_profiles", "push_tokens")
        sql(
            "core",
            *(f"DELETE FROM {table} WHERE user_sub = ?1" for table in tables),
            *(f"DELETE FROM {table} WHERE owner = ?1" for table in ("invites", "refhits")),
            *(f"DELETE FROM share_stats WHERE code = '{code}' AND ?1 NOT NULL" for code in codes),
        )
        apple_sub = body(f"{user}ACCOUNT.json").get("appleSub")
        for key in self.random.sample(keys := [key for key in self.world.objects if key.startswith(user)], len(keys)):
            bucket.delete([key])
        bucket.delete([link_key("apple_sub", apple_sub)] if apple_sub else [])
        self.oracle.deleted.add(user)

    def _new_user(self, shard):
        user = f"users/anon-{shard}{next(self.serials)}/"
        self.world.unwatched.bucket.put(f"{user}CONFIG.json", b"{}")
        return user

    def _some_code(self):
        return self.random.choice([code for code in CODES if f"shares/{code}" in self.world.objects] or CODES)

    def _before_bucket(self, call, keys):
        self._pause()
        if call in ("put", "delete"):
            if self.fault == "R2 fails":
                self.oracle.causes.add("a failed half")
                raise StoreError("R2 is down.")
            self.log(f"  app: {call} {' '.join(keys)}")
            self.oracle.objects_written_at |= dict.fromkeys(keys, self.world.clock())

    def _before_database(self, statements):
        self._pause()
        if self.fault == "D1 fails":
            self.oracle.causes.add("a failed half")
            raise DatabaseError("D1 is down.")

    def _after_database(self, statements):
        is_copied_from_r2 = any("json_each" in sql and sql.endswith("DO NOTHING") for sql, _ in statements)
        self.oracle.observe("app", statements, is_in_both=is_copied_from_r2 or self.fault != "R2 fails")
        if self.fault == "a reply is lost" and self.random.random() < 0.3:
            raise TransientDatabaseError("Network connection lost.")

    def _pause(self):
        if self.running:
            self.running.pause()


def _post_id(user, name):
    return user.removeprefix("users/anon-")[:-1] + name
