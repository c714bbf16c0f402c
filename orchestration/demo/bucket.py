"""An invented bucket of the real one's shape: at scale 1, 18,407 small objects and 589 users."""

import json
import random
from collections.abc import Iterator
from typing import Any

from resources.clock import DAY, HOUR, to_iso

_WORDS = [
    "morning",
    "run",
    "river",
    "market",
    "tea",
    "bridge",
    "rain",
    "letter",
    "garden",
    "train",
    "harbour",
    "lantern",
    "晨跑",
    "上海",
    "茶",
    "雨",
]
_CONFIGS = [
    "iap",
    "referral",
    "mint-rate",
    "prompt-share",
    "prompts",
    "prompt-template",
    "community-blocklist",
    "model",
]

Objects = Iterator[tuple[str, Any]]


def invent_objects(scale: float = 1, seed: int = 0, now: int = 1_782_900_000_000) -> Iterator[tuple[str, bytes]]:
    inventor = _Inventor(scale, seed, now)
    for part in (
        inventor.accounts,
        inventor.articles,
        inventor.shares,
        inventor.community,
        inventor.logs,
        inventor.rest,
    ):
        for key, body in part():
            yield key, (body if isinstance(body, str) else json.dumps(body, ensure_ascii=False)).encode()


class _Inventor:
    def __init__(self, scale: float, seed: int, now: int) -> None:
        self.scale, self.now, self.random = scale, now, random.Random(seed)
        self.users = [f"users/anon-{self.hex(32)}/" for _ in self.times(589)]
        self.texts = [self.words(1250) for _ in range(20)]
        self.documents: list[tuple[str, str]] = []

    def times(self, count: int) -> range:
        return range(max(1, round(count * self.scale)))

    def hex(self, digits: int) -> str:
        return f"{self.random.getrandbits(4 * digits):0{digits}x}"

    def words(self, count: int) -> str:
        return " ".join(self.random.choices(_WORDS, k=count))

    def past(self, span: int = 30 * DAY) -> int:
        return self.now - self.random.randrange(HOUR, span)

    def busy_user(self) -> str:
        """A few users do most of the recording."""
        return self.users[int(len(self.users) * self.random.random() ** 2)]

    def accounts(self) -> Objects:
        for user in self.users:
            yield f"{user}CONFIG.json", {"autoShareCommunity": self.random.random() < 0.2}
        for number in self.times(57):
            user, linked, apple = self.users[number], self.past(), f"{number:06}.{self.hex(16)}"
            profile = {"appleSub": apple, "email": f"user{number}@example.com", "name": f"User {number}"}
            yield f"{user}ACCOUNT.json", profile | {"linkedAt": linked, "lastSeenAt": linked + HOUR // 2}
            yield f"links/apple-{apple}.json", {"scope": user, "linkedAt": linked}
        for number in self.times(100):
            yield (
                f"{self.users[number]}push-token.json",
                {"token": self.hex(64), "env": "prod", "updatedAt": self.past()},
            )
        for number in self.times(29):
            yield (
                f"invites/{self.hex(10).upper()}",
                {"owner": self.users[number], "name": f"User {number}", "ts": self.past()},
            )
        for _ in self.times(290):
            time = self.past(24 * HOUR)
            hit = {"owner": self.busy_user(), "token": self.hex(6).upper(), "ts": time}
            yield f"refhits/{self.hex(16)}/{time}", hit

    def articles(self) -> Objects:
        mined, with_subtitles = len(self.times(2000)), len(self.times(900))
        sidecars: list[tuple[str, Any]] = [
            *(("empty", {"status": "empty", "reason": "no-speech"}) for _ in self.times(90)),
            *(("blocked", {"status": "blocked", "reason": "no-credit"}) for _ in self.times(30)),
            *(("tags", ["travel"]) for _ in self.times(20)),
            *(("minefail", {"count": 2, "lastTs": self.past(), "lastError": "timeout"}) for _ in self.times(10)),
        ]
        for number in range(mined + len(sidecars)):
            user, time = self.busy_user(), self.past()
            stem = f"VoiceDrop-{to_iso(time)[:10]}-{number:06}-2m5s-{self.words(1)}"
            yield f"{user}{stem}.m4a", "audio"
            if number >= mined:
                yield f"{user}articles/{stem}.{sidecars[number - mined][0]}", sidecars[number - mined][1]
                continue
            self.documents.append((user, f"{user}articles/{stem}.json"))
            yield self.documents[-1][1], self.document(number, time)
            if number < with_subtitles:
                yield f"{user}articles/{stem}.srt", "1\n00:00:00,000 --> 00:00:02,000\nGood morning.\n"
        for number in self.times(514):
            yield f"{self.busy_user()}photos/2026-07-01-101500/{number}.jpg", "photo"

    def document(self, number: int, time: int) -> dict[str, Any]:
        """About 8 KB, in each of the three variants."""
        article = {"title": self.words(3).capitalize(), "body": f"# {self.words(2)}\n{self.random.choice(self.texts)}"}
        if number % 20 == 0:
            return {**article, "createdAt": time}
        if number % 4 == 0:
            return {"schema": 2, "articles": [article], "version": 1, "createdAt": to_iso(time)}
        version = {"v": 1, "savedAt": time, "source": "mine", "articles": [article]}
        return {"head": 1, "versions": [version], "createdAt": to_iso(time), "updatedAt": time, "tags": [self.words(1)]}

    def shares(self) -> Objects:
        for number in self.times(40):
            user, code, created = self.users[number], str(1_000_000 + number), to_iso(self.past())
            prompt = {
                "type": "prompt",
                "sub": user.split("/")[1],
                "itemId": "p_1",
                "label": "Shorten",
                "instruction": "Cut it.",
            }
            yield (
                f"{user}prompt-shares.json",
                {"byItem": {"p_1": {"code": code, "createdAt": created}}, "mintLog": [created]},
            )
            yield f"shares/{code}", prompt | {"importCount": (number + 1) % 7, "createdAt": created}
        for _ in self.times(324):
            yield f"shares/s{self.hex(9)}", self.random.choice(self.documents)[1]

    def community(self) -> Objects:
        reports = len(self.times(4))
        for number in self.times(158):
            (user, key), share_id, time = self.documents[number], self.hex(12), self.past()
            post = {"schema": 2, "shareId": share_id, "owner": user, "articleKey": key, "author": f"User {number}"}
            yield f"community/{share_id}.json", post | {"firstSharedAt": time}
            if number < reports:
                report = {"shareId": share_id, "status": "pending", "firstAt": time}
                reporters = [{"by": self.busy_user(), "at": time, "reason": "spam"}]
                yield f"community/reports/{share_id}.json", report | {"reporters": reporters}

    def logs(self) -> Objects:
        for _ in self.times(8289):
            time, worked = self.past(14 * DAY), self.random.random() < 0.97
            usage = {"input_tokens": self.random.randrange(200, 4000), "output_tokens": self.random.randrange(50, 900)}
            call = {"ts": time, "source": "mine", "ok": worked, "status": 200 if worked else 529, "model": "model-a"}
            outcome = {"response": {"usage": usage}} if worked else {"error": "overloaded"}
            latency = round(self.random.lognormvariate(7.5, 0.5))
            yield f"llmlogs/{to_iso(time)[:10]}/{time}-{self.hex(6)}.json", {**call, **outcome, "latency_ms": latency}
        for number in self.times(2700):
            time, stem = self.past(14 * DAY), f"VoiceDrop-{number:06}"
            result = self.random.choices(["mined", "empty", "blocked", "error"], [85, 6, 4, 5])[0]
            attempt = {"ts": time, "stem": stem, "audioKey": f"{self.busy_user()}{stem}.m4a", "result": result}
            elapsed = round(self.random.lognormvariate(9, 0.4))
            yield f"minelogs/{to_iso(time)[:10]}/{time}-{stem}.json", {**attempt, "elapsed_ms": elapsed, "events": []}

    def rest(self) -> Objects:
        yield from ((f"config/{name}.json", {"enabled": True}) for name in _CONFIGS)
        yield from ((f"assets/wechat-covers/{number}.jpg", "image") for number in range(5))
        yield from ((f"debug/{number}.txt", "debug") for number in range(2))
        yield "market/prompt-market-cache.json", {"builtAt": self.now, "items": []}
