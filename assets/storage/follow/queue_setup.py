"""What a queue and a bucket's notification rules lack for following, with the wrangler commands that add it."""

import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import closing

from assets.storage.catalogue import Catalogue, Source
from resources.errors import EdgekeeperError
from resources.feeds.address import bucket_name, open_queue
from resources.feeds.queue import NotificationRule
from resources.settings import BUCKET, Settings

_ACTIONS = {
    "object-create": {"PutObject", "CopyObject", "CompleteMultipartUpload"},
    "object-delete": {"DeleteObject", "LifecycleDeletion"},
}


def try_queue(settings: Settings, catalogue: Catalogue) -> str:
    """Says what it found, or raises what is missing."""
    bucket, sources = bucket_name(settings), catalogue.sources_in(BUCKET)
    if not settings.follow.queue:
        name = f"{bucket}-changes"
        commands = [f"wrangler queues create {name}", _pull_consumer(name), *_new_rules(settings, name, sources, [])]
        return _with_commands("None is set, so changes are found by listing. For follow.queue, run:", commands)
    with closing(open_queue(settings)) as queue:
        name, consumers = queue.name_and_consumers()
        if "worker" in consumers:
            raise EdgekeeperError(f"A Worker consumes {name}, so it cannot be pulled. Give following its own queue.")
        if consumers:
            queue.peek()
        rules = queue.rules(bucket, _jurisdiction(settings)) if bucket else []
    commands = [] if consumers else [_pull_consumer(name)]
    commands += _new_rules(settings, name, sources, rules) if bucket else []
    if not commands:
        return f"{name} can be read" + (", and gets the events of every source." if bucket else ".")
    unheard = [source for source in sources if _missing(source, rules)]
    rivals = [rule for rule in rules if any(_overlaps(rule, source, rules) for source in unheard)]
    said = "".join(
        f"R2 refuses rules that overlap, so first widen or remove the one for {rule.queue} on "
        f"{rule.prefix}*{rule.suffix}. "
        for rule in rivals
    )
    raise EdgekeeperError(_with_commands(f"{name} would miss changes. {said}Run:", commands))


def _with_commands(text: str, commands: Sequence[str]) -> str:
    return "\n".join([text, *commands])


def _pull_consumer(queue: str) -> str:
    """Each pull that is not acknowledged in time is a retry, and after the last the event is dropped."""
    return shlex.join(["wrangler", "queues", "consumer", "http", "add", queue, "--message-retries", "100"])


def _new_rules(
    settings: Settings, queue: str, sources: Sequence[Source], rules: Sequence[NotificationRule]
) -> Iterator[str]:
    """One for each prefix that lies under no other, since R2 refuses rules that overlap."""
    unheard = [source for source in sources if _missing(source, rules)]
    starts = {source.start for source in unheard}
    for start in sorted(start for start in starts if not start.startswith(tuple(starts - {start}))):
        kinds = {kind for source in unheard if source.start.startswith(start) for kind in _missing(source, rules)}
        command = ["wrangler", "r2", "bucket", "notification", "create", str(bucket_name(settings)), "--queue", queue]
        command += [word for kind in sorted(kinds) for word in ("--event-type", kind)]
        command += ["--prefix", start] if start else []
        command += ["--jurisdiction", place] if (place := _jurisdiction(settings)) else []
        yield shlex.join(command)


def _missing(source: Source, rules: Sequence[NotificationRule]) -> list[str]:
    """The event types that do not reach our queue for all of the source's keys."""
    covering = [r for r in rules if r.is_ours and source.start.startswith(r.prefix) and source.ends_in(r.suffix)]
    heard = {action for rule in covering for action in rule.actions}
    return [kind for kind, actions in _ACTIONS.items() if not actions <= heard]


def _overlaps(rule: NotificationRule, source: Source, rules: Sequence[NotificationRule]) -> bool:
    is_beside = rule.prefix.startswith(source.start) or source.start.startswith(rule.prefix)
    return is_beside and any(rule.actions & _ACTIONS[kind] for kind in _missing(source, rules))


def _jurisdiction(settings: Settings) -> str | None:
    found = re.match(r"https://\w+\.(\w+)\.r2\.cloudflarestorage\.com", settings.r2.endpoint or "")
    return found[1] if found else None
