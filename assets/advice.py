"""Messages name the command or flag that helps. In the browser, they name the job or the config field instead."""

import re

# By the command's words. One that is not here, such as `survey`, needs the shell.
JOB_OF_COMMAND = {
    "check": "audit",
    "diff": "diff",
    "gate": "gate",
    "housekeeping": "housekeeping",
    "init --take-over": "take_over",
    "init": "create_tables",
    "keys rotate": "rotate_key",
    "keys": "show_keys",
    "phase set": "set_phase",
    "reconcile": "reconcile",
    "servers add": "add_servers",
    "servers check-now": "check_server",
    "servers opt-in": "opt_in",
    "write-back": "write_back",
}

_COMMAND = re.compile(rf"`edgekeeper ({'|'.join(JOB_OF_COMMAND)})(?: [^`]*)?`")
_FLAGS = {
    r"`--confirm (\S+)=(\d+)`, or set `confirm` in the launchpad": r"`confirm: {\1: \2}`",
    r"add --force": "set `force: true`",
    r"--keep-d1": "`side: d1`",
    r"--(period|column)\b": r"`\1`",
    r"finish it with `edgekeeper erase (\w+) --yes`": r"launch the job `erase` with \1 as `account` and `confirm`",
    r"Name a folder, as in `edgekeeper publish site`, or set": "Set",
    r"`servers show` says": "Its page says",
}


def for_the_browser(message: str) -> str:
    for flag, field in _FLAGS.items():
        message = re.sub(flag, field, message)
    message = _COMMAND.sub(lambda command: f"the job `{JOB_OF_COMMAND[command[1]]}`", message)
    return re.sub(r"(^|\. )the job `", r"\1The job `", message)
