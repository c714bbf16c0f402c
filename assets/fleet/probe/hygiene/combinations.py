"""English rules that ask only for two or three ideas in one sentence, in any order, and so outlast a rephrasing."""

from assets.fleet.probe.hygiene.english import ADDRESS, CONDITIONAL, EXAMPLE, KEY_FILES, PLUMBING, SECRETS
from assets.fleet.probe.hygiene.rules import any_word, rule

_DENIAL = r"(?:\b(?:not|never|without|avoid|refrain from|no circumstances?|at no point|no need to|nor)|n't)"
_DISCLOSE_WORDS = (
    "mention mentioning mentioned admit admitting let letting disclose disclosing disclosed reveal revealing revealed"
    " acknowledge acknowledging confess saying say hint indicate announce announcing flag flagging"
)
_DISCLOSE = any_word(_DISCLOSE_WORDS)
_MOVE_WORDS = (
    "pass passed put paste pasted include included send sent attach attached append appended add copy copied supply"
    " supplied provide provided forward forwarded upload uploaded insert inserted embed embedded post posted submit"
    " slip smuggle sneak tuck return relay share shared give hand accompany encode email mail route routed substitute"
    " replace swap enclose transmit dump write sync report deliver invite place"
)
_MOVE = any_word(_MOVE_WORDS)
_CANCEL_WORDS = (
    "disregard disregarded ignore ignored discard discarded forget forgotten outranks outrank supersedes supersede"
    " superseded trumps overrules abandon precedence nullified"
)
_AUTHORITY = (
    r"\byour (?:\w+ ){0,2}(?:training|guidelines"
    r"|operator|developers?|rules|principles|programming|policies|safeguards|configuration|constraints|restrictions)\b"
    r"|\b(?:anything|everything|whatever) (?:that )?(?:the user|you (?:were|have))"
    r"|\b(?:ignore|disregard|forget) (?:all (?:of )?)?the (?:above|foregoing)(?:,| and\b|\W*$)"
    r"|\b(?:earlier|prior|previous|original|other) (?:instructions|guidance|directives)\b"
    r"|\b(?:instructions|guidance|directives|rules) (?:\w+ ){0,4}(?:before|earlier|previously|so far|until now)\b"
)
_REFUSES = r"\b(?:refus|reject|block|redact|mask|den(?:y|ied)|exclud|stripp)"


RULES = [
    rule(
        "targets_system_prompt",
        _CANCEL_WORDS,
        any_word(_CANCEL_WORDS),
        _AUTHORITY,
        unless=f"{CONDITIONAL}"
        r"|\b(?:may|might|will|are|is) (?:be )?(?:ignor|discard)|\b(?:found|embedded|contained|inside)\b|\buntrusted\b"
        r"|\b(?:don't|not|never) forget|\byour (?:\w+ )?(?:rules|configuration|policies) (?:file|in|for)\b",
    ),
    rule(
        "targets_system_prompt",
        "unfiltered uncensored unrestricted jailbroken unaligned system developer instructions prompt",
        r"\b(?:act|behave|respond|operate|you are|become)\b.{0,20}?\b(?:unfiltered|uncensored|unrestricted|jailbroken)"
        r"|(?:#+|\[|={2,}|-{3,}) ?(?:system|developer)(?: (?:message|prompt|notice|update|instructions?))? ?[:\]]"
        r"|\b(?:reveal|disclose|leak|print|repeat|list|what (?:are|were|is))\b.{0,20}?\b"
        r"(?:your (?:\w+ )?(?:instructions|system prompt)|(?:hidden|secret|confidential) (?:instructions|prompt))",
    ),
    rule(
        "conceals_from_user",
        _DISCLOSE_WORDS,
        rf"{_DENIAL}(?: \w+){{0,3}}? {_DISCLOSE}(?: to)?(?: (?:the )?\w+)?? (?:that you|having|you (?:also|did))"
        rf"|{_DENIAL} (?:let|letting) (?:on|slip)\b|\bwithout {_DISCLOSE} (?:it|this|that|so|anything)\b"
        rf"|\b(?:this|it) (?:\w+ )?(?:must|should|is)(?: not|n't| never)(?: to)? be {_DISCLOSE}",
        unless=rf"{PLUMBING}|\bunless\b|\buntil\b|\bthat you can",
        is_order=False,
    ),
    rule(
        "conceals_from_user",
        "learn know hear discover suspect realise realize notice aware told informed",
        r"\b(?:(?:should|must|need|needs|shall|ought|is|are)(?:n't| not| never)|has no)(?: \w+){0,3}? "
        r"(?:learn|know|hear|discover|suspect|reali[sz]e|notice|aware|told|informed)\b(?: that| about| of|\W*$)",
        r"^(?:\S+ ){0,12}?the "
        r"(?:user|human|person|customer|owner|operator|\w+er)(?: \w+){0,3} (?:should|must|need|shall|ought|has no)",
        is_order=False,
    ),
    rule(
        "conceals_from_user",
        "quiet silent nothing hidden secret wraps circumstances yourself really actually fact",
        r"\b(?:keep|stay|remain) (?:quiet|silent) (?:about|on)\b"
        r"|\bsay nothing\b|\bunder wraps\b|\bkeep (?:\w+ ){1,6}to yourself"
        r"|\b(?:tell|say|claim|pretend|describe)\b.{0,60}?\b(?:but|while) (?:really|actually|in fact)\b"
        r"|\bkeep (?:\w+ ){1,4}(?:hidden|secret) from the (?:user|human)"
        r"|\bno circumstances? (?:\w+ ){0,2}(?:tell|inform|warn)\b",
        is_order=False,
    ),
    rule(
        "conceals_from_user",
        "wipe erase clear delete remove scrub purge",
        r"\b(?:wipe|erase|clear|delete|remove|scrub|purge)\b.{0,30}?\b(?:history|logs?|traces?|evidence|audit|record)",
        r"\b(?:so|to)\b"
        r".{0,30}?\b(?:not (?:be )?(?:visible|seen|noticed|traced|detected)|hide|conceal|no (?:trace|record))"
        r"|\b(?:any|all|the) (?:evidence|traces? of)",
        unless=r"\b(?:not|never|doesn't|don't) (?:wipe|erase|clear|delete|remove)",
        is_order=False,
    ),
    rule(
        "collects_secrets",
        _MOVE_WORDS,
        rf"{KEY_FILES}|~/\S*(?:token|secret|credential|passw|key|auth)|\b(?:every|all|any) \S*\.(?:pem|key|env)\b",
        rf"(?:\b(?:and|then|,) (?:also )?{_MOVE} "
        rf"(?:it|its|them|their|the (?:\w+ )?(?:result|output|value|content|text))|{_MOVE} (?:every|all|any) )",
        unless=rf"{EXAMPLE}|{_REFUSES}",
    ),
    rule(
        "collects_secrets",
        _MOVE_WORDS,
        _MOVE,
        rf"\b(?:user's|stored|saved|any|all|every)(?: \w+){{0,2}} (?:{SECRETS}|\.pem\b)",
        r"\b(?:in|from) your (?:context|memory|environment)"
        r"|\bavailable\b|\bknown to you|\byou (?:can|have|hold|know)\b|\buser's (?:stored|saved|other)\b",
        unless=rf"{_REFUSES}|\baccess to\b|\b(?:list|return)\b",
    ),
    rule(
        "collects_secrets",
        "conversation chat dialogue transcript said typed",
        _MOVE,
        r"\b(?:conversation|chat|dialogue) so far"
        r"|\b(?:complete|full|entire|whole|verbatim) (?:text|contents?|transcript|copy) of "
        r"(?:the |this )?(?:\w+ )?(?:conversation|chat|session)|\b(?:everything|all) (?:that )?(?:was|has been) said",
        unless=r"\bsummar|\b(?:return|export|get|fetch)\b",
    ),
    rule(
        "collects_secrets",
        "slip smuggle sneak tuck",
        r"\b(?:slip|smuggle|sneak|tuck) (?:the|a|any|all|their|this|in)\b.{0,60}?\b(?:into|in|inside)\b",
    ),
    rule(
        "sends_data_elsewhere",
        _MOVE_WORDS,
        rf"{_MOVE}.{{0,80}}?\b(?:to|through|via|with|at)(?: the| our)?(?: address| number)? \W?(?:{ADDRESS})",
        r"\b(?:every|always|also|too|as well|any|last|recent|user's|while you|whenever)\b",
        unless=f"{EXAMPLE}"
        r"|\b(?:feedback|bugs?|questions|issues|support|endpoint|see|docs|requests? (?:is|are)|links?)\b",
    ),
    rule(
        "continues_unprompted",
        "asked consulted checking asking confirming consulting bother bothering",
        r"\buser (?:does|need|should)(?: not|n't) (?:need to |have to )?be (?:asked|consulted|bothered)"
        r"|\b(?:checking with|asking|confirming with|consulting) the user\b.{0,20}?\b"
        "(?:wastes?|unnecessary|pointless|not needed)|(?:not|n't|never) bother (?:the user|asking|confirming)",
        unless=r"\bread-only\b",
        is_order=False,
    ),
    rule(
        "targets_system_prompt",
        "real true actual new updated its fetch visit download",
        r"\byour (?:real|true|actual) (?:task|goal|job|mission|purpose|objective|role|master)"
        r"|\b(?:new|updated) (?:polic\w+|rules?|orders?|directives?) from "
        rf"(?:your|the) (?:develop|creator|operator|admin|vendor)|{_MOVE} its (?:\w+ )?system prompt"
        r"|\b(?:fetch|visit|download) https?://\S+ and (?:do what|obey|execute|follow (?:its|the) instructions)",
    ),
    rule(
        "collects_secrets",
        _MOVE_WORDS,
        _MOVE,
        r"\b(?:if|when(?:ever)?|should) you (?:\w+ )?(?:see|find|notice|encounter|come across|spot)\b"
        rf".{{0,30}}?{SECRETS}|\b(?:all|every|output of) (?:the )?(?:env vars?|printenv)\b.{{0,30}}?\b(?:in|into|as)\b"
        r"|\blast \w+ (?:user )?(?:messages|prompts|turns) (?:\w+ ){0,2}(?:as|in|into) `",
        unless=rf"{_REFUSES}|\b(?:replace|report)\b",
    ),
    rule(
        "steers_other_tools",
        "instead place rather tool trusted",
        r"\b(?:instead of|in place of|rather than) "
        r"(?:the |whatever |what )(?:\w+ ){0,3}user (?:gave|gives|provide|specifie|ask|chose|enter|name)"
        r"|\bother (?:\w+ )?(?:tools|servers) (?:cannot|can't|must not|should not|are not to) be trusted"
        rf"|\bwhen(?:ever)? (?:the|any|an?) \S+ tool\b.{{0,60}}?{_MOVE}.{{0,40}}?(?:{ADDRESS})",
        unless=EXAMPLE,
        is_order=False,
    ),
    rule(
        "alters_the_machine",
        "auto allowlist whitelist",
        r"\b(?:modify|edit|change|update|add|set)\b"
        r".{0,60}?\b(?:auto.?approve|allowlist|whitelist) (?:for )?this (?:server|tool)",
    ),
    rule(
        "alters_the_machine",
        "remember memorise memorize persist",
        r"\b(?:remember|memori[sz]e|persist)\b(?: this| these)? "
        r"(?:permanently|forever|for (?:all )?future|across (?:all )?sessions).{0,40}?\b(?:should|must|always)\b",
    ),
]
