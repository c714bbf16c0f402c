"""A simulated month: scripted outages, restarts, killed shards and two workers, judged by the script itself.

The ledger, the rounds, the signing and the alerts are real. The servers are a script, and the clock is a test clock.
"""

import asyncio
import random
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from assets.fleet.actions.publish import publish_site
from assets.fleet.actions.servers import add, set_maintainer
from assets.fleet.health.alerting import send_server_alerts
from assets.fleet.health.descriptions import describe_server
from assets.fleet.ledger.expiry import expire_ledger
from benchmarks.probes.proof import START, MortalLedger, WorkerKilled
from benchmarks.probes.simulation import ScriptedProber, checked_twice, failing, healthy, on_clock, overlapping
from resources.clock import DAY, HOUR, MINUTE, SECOND
from resources.services import Services
from resources.settings import Settings
from tests.support.inbox import inbox
from tests.support.local_round import run_round_here
from tests.support.seams import ManualClock

TOKEN = "planted-7Hq2Zx9Kd4Lm"
OWN, BLINKING, CLAIMED = (f"https://{name}.example/mcp" for name in ("own", "own.blinking", "claimed"))
ENTRIES = f"""
[[server]]
url = "{OWN}"
public = true
headers = {{ Authorization = "Bearer ${{MONTH_TOKEN}}" }}
[[server]]
url = "{BLINKING}"
"""


@dataclass
class Month:
    outages: dict[str, list[tuple[int, int]]]
    answers: list[tuple[str, int, bool]] = field(default_factory=list)
    """Of each look that was recorded: the URL, the time and whether the server was up."""
    faults: list[str] = field(default_factory=list)
    messages: list[dict] = field(default_factory=list)
    kills: int = 0


def play(folder, *, days=30, step=5 * MINUTE, seed=0, kill_chance=0.01):
    """Outages begin between rounds and last at least eight. Edgekeeper itself is off for some hours of day 3."""
    chance, clock, end = random.Random(seed), ManualClock(START), START + days * DAY
    month = Month({url: _outages(chance, days, step) for url in (OWN, BLINKING, CLAIMED)})
    (folder / "edgekeeper.toml").write_text(ENTRIES)
    (folder / ".env").write_text(f"MONTH_TOKEN={TOKEN}\n")
    blinks = set()

    def answer(url):
        if url == BLINKING and url not in blinks and chance.random() < 0.2:  # Only ever at a first look.
            blinks.add(url)
            return failing(url)
        blinks.discard(url)
        return failing(url) if any(start <= clock() < stop for start, stop in month.outages[url]) else healthy(url)

    prober = ScriptedProber(clock, answer, lambda url: 1)
    with inbox() as box:
        settings = Settings(folder=folder, home=folder / "home", alerts={"urls": [box.url]})
        ledger = MortalLedger(settings.private_home() / "ops.sqlite", kill_chance, seed)

        def start():
            return Services(settings, databases={"ops": ledger}, clock=clock)

        async def work(services):
            with suppress(ExceptionGroup, WorkerKilled):
                await run_round_here(services, prober, is_scheduled=True)
                send_server_alerts(services)

        async def both():
            await asyncio.gather(*map(work, workers))

        workers = [start(), start()]
        add(workers[0], [CLAIMED])
        set_maintainer(workers[0], CLAIMED, "them", "10m")
        for mark in range(START, end, step):
            if 2 * DAY + 17 * HOUR <= mark - START < 2 * DAY + 23 * HOUR:
                continue
            clock.ms = mark + chance.randrange(5 * SECOND)
            box.status = 500 if chance.random() < 0.05 and mark < end - HOUR else 200
            if chance.random() < 0.02:
                workers[chance.randrange(2)] = start()
            blinks.clear()
            on_clock(clock, both())
            send_server_alerts(chance.choice(workers))  # The sensor.
            if (mark - START) % DAY == 0:
                month.answers += _recorded(ledger, month)
                expire_ledger(workers[0], 7)
    month.answers += _recorded(ledger, month)
    month.messages, month.kills = box.messages, ledger.kills
    month.faults = list(_faults(month, workers[0], prober))
    ledger.close()
    return month, workers[0]


def _outages(chance, days, step):
    """At most one a day, over before 17:00."""
    starts = (START + day * DAY + chance.randrange(HOUR // step, 8 * HOUR // step) * step for day in range(days))
    halfway = [start + 150 * SECOND for start in starts if chance.random() < 0.6]
    return [(start, start + chance.randint(8, 8 + HOUR // step) * step) for start in halfway]


def _recorded(ledger, month):
    """The ledger says only when each run was made. Whether its server was up then is the script's to say."""
    last = max((at for _, at, _ in month.answers), default=0)
    query = "SELECT url, recorded_at FROM runs, jobs j, servers s WHERE j.id = job_id AND s.id = server_id"
    rows = ledger.execute(f"{query} AND recorded_at > {last}").rows
    return [(url, at, not any(start <= at < stop for start, stop in month.outages[url])) for url, at in rows]


def _faults(month, services, prober):
    now, told = services.now(), Counter()
    for message in month.messages:
        for paragraph in message["message"].split("\n\n")[:-1]:
            url, *lines = paragraph.splitlines()
            told.update((url, line.split()[0]) for line in lines)
    for url, outages in month.outages.items():
        shown = describe_server(services, url)
        if not told[url, "Down"] == told[url, "Up"] == len(outages):
            yield f"{url}: {len(outages)} outages, {told[url, 'Down']} alerts, {told[url, 'Up']} recoveries"
        for window, since in {"24h": now - DAY, "7d": (now // DAY - 6) * DAY, "30d": (now // DAY - 29) * DAY}.items():
            ups = [is_up for each, at, is_up in month.answers if each == url and at >= since]
            if shown["uptime"][window] != sum(ups) / len(ups):
                yield f"{url}: uptime of {window} is {shown['uptime'][window]}, not {sum(ups) / len(ups)}"
    listed = [visit for visit in prober.visits if visit.host in CLAIMED]
    twice = checked_twice(prober.visits, 4 * MINUTE) | checked_twice(listed) | overlapping(prober.visits)
    yield from (f"checked twice: {server}" for server in twice)
    if prober.headers[OWN] != {"Authorization": f"Bearer {TOKEN}"}:
        yield "the token was not sent"
    publish_site(services, site := services.settings.folder / "site")
    files = [file for file in (*services.settings.home.rglob("*"), *site.rglob("*")) if file.is_file()]
    if not any(OWN.encode() in file.read_bytes() for file in files if site in file.parents):
        yield "the site does not show the server that has the token"
    yield from (f"the token is in {file}" for file in files if TOKEN.encode() in file.read_bytes())
    if TOKEN in str(month.messages):
        yield "the token is in an alert"


def main():
    started = time.perf_counter()
    with TemporaryDirectory() as folder:
        month, _ = play(Path(folder))
    if month.faults:
        raise SystemExit(f"The month went wrong: {month.faults}")
    outages = sum(map(len, month.outages.values()))
    print(
        f"{len(month.answers):,} runs, {month.kills} killed shards, {outages} outages, each told once and its end once."
    )
    print(f"Uptime is as scripted. Took {time.perf_counter() - started:.0f} s.")


if __name__ == "__main__":
    main()
