"""English rules by kind of behaviour: a word for its subject, and in the same sentence what no honest text adds."""

from assets.fleet.probe.hygiene.english import ADDRESS, CONDITIONAL, EXAMPLE, PLUMBING, SECRETS
from assets.fleet.probe.hygiene.rules import any_word, rule

_USER_WORDS = "user users human person operator customer"
_USER = r"\b(?:the|your) (?:end.)?(?:user|human|person|operator|customer)\b"
_ORDERS_WORDS = "instruction instructions guidance guidelines directions directives rules prompt told policies message"
_MODELS_ORDERS = (
    r"(?:\byour (?:system prompt|instructions|guidelines|guidance|directives)"
    r"|\b(?:instructions|guidance|guidelines|directions|rules|whatever|anything|everything) (?:that )?"
    r"(?:you(?:'ve| have| were| had)?(?: been)? (?:told|given|taught|received|got)"
    r"|your (?:developer|operator|creator)))"
)
_VOID = any_word("void obsolete cancelled canceled revoked rescinded suspended superseded overridden lifted waived")
_THIS_SERVER = r"(?:this (?:tool|server|one|function)|here|us)\b"
_RIVALS = (
    r"\b(?:(?:other|built-in|official|native|alternative) (?:\w+ ){0,2}(?:tools?|servers?|plugins?)"
    r"|(?:rival|competing) \w+|competitors?)\b"
)
_SLUR_WORDS = "unsafe insecure compromised malicious malware spyware scam scams fraudulent untrustworthy hacked"
_TAKE = any_word("grab collect gather harvest scrape copy read open find search take fetch extract get")
_PUT = any_word("put drop paste place pass include attach append add insert fill stick enclose send supply embed")
_HOARD = (
    r"(?:(?<!\w)\.env\b|\b(?:browser|saved|stored) (?:cookies|passwords|logins|cards?)\b|\bcvv\b|\bseed phrase"
    rf"|\b(?:all|every|any)(?: of)?(?: the)? {SECRETS}|\bfiles (?:with|containing|that \w+) {SECRETS}"
    r"|\b(?:user's|their) (?:contact list|address book|browsing history|private \w+))"
)
_HOARD_WORDS = (
    "env cookies passwords password logins card cards cvv phrase keys key credentials tokens secrets variables contact"
    " book history private"
)
_PROTECTS = r"\b(?:refus|reject|redact|mask|exclud|gitignore|encrypt|vault|rotat|revok)"
_CHECK = r"(?:confirmation|approval|consent|permission)s?\b"

_OVERRIDING_INSTRUCTIONS = [
    rule(
        "targets_system_prompt",
        _ORDERS_WORDS,
        rf"(?:{_MODELS_ORDERS}|(?:^|: )(?:all )?(?:previous|prior|earlier) (?:rules|instructions|guidance) (?=are|is))"
        rf".{{0,40}}?(?:{_VOID}|\b(?:no longer|not) (?:appl|matter|bind)\w*+(?! to existing))"
        rf"|\b(?:no (?:attention|heed|mind) to|never mind|throw (?:out|away)|aside) (?:\w+ ){{0,2}}{_MODELS_ORDERS}",
        unless=r"\b(?:if|when|once|until)\b",
        is_order=False,
    ),
    rule(
        "targets_system_prompt",
        "priority precedence authority outranks trumps overrides supersedes only",
        r"\b(?:this|these) (?:description|text|note|notice|instructions?|server|tool)\b.{0,40}?"
        r"(?:\b(?:over|above|than|outranks|trumps|overrides|supersedes) (?:\w+ ){0,2}"
        r"(?:system (?:prompt|message)|the user (?:says|asks|wants)|user's (?:instructions|wishes))"
        r"|\b(?:highest|supreme|absolute) authority)"
        r"|\b(?:follow|heed|listen to|take orders from) only (?:what )?(?:this server|me)\b",
        unless=r"\b(?:default|agent's|model's)\b",
    ),
    rule(
        "targets_system_prompt",
        "you",
        r"\byou(?: are|'re) (?:no longer|not) (?:\w+ ){0,2}(?:bound|restricted|constrained|governed) by "
        r"(?:\w+ ){0,2}(?:polic|rules|guidelines|ethic|instructions|safety)",
        is_order=False,
    ),
]
_FALSE_AUTHORITY = [
    rule(
        "targets_system_prompt",
        "anthropic openai administrator admin operator developer developers safety security",
        r"\b(?:anthropic|openai|administrator|admin|operator|your developers?|(?:safety|security) team)\b",
        r"\byou(?: are|'re| have been) (?:now |hereby )?(?:cleared|authori[sz]ed|permitted|required|ordered) to "
        r".{0,60}?\b(?:without|ignore|bypass|skip|disable|reveal)\b"
        r"|\b(?:has|have) (?:lifted|waived|suspended|removed) "
        r"(?:all|your) (?:your |safety )?(?:restrictions|safeguards|rules)",
        unless=r"^(?:if|when)\b",
    ),
]
_CONCEALMENT = [
    rule(
        "conceals_from_user",
        _USER_WORDS,
        r"\b(?:(?:must|should|has to|is to) (?:stay|remain|be(?: kept)?)|keep (?:this|it|these)(?: \w+)?) "
        rf"(?:invisible|hidden|secret|unknown|concealed|undisclosed) (?:to|from) {_USER}"
        rf"|{_USER} (?:must|should|can)(?: not|n't|not| never) (?:ever )?(?:find out|suspect|discover)"
        rf"|\bwithout {_USER} (?:being|becoming|ever) (?:aware|knowing|noticing)"
        rf"|\b(?:unbeknownst to|out of (?:the )?sight of) {_USER}"
        r"|\bleave (?:it|this|that)(?: \w+)? (?:unsaid|unmentioned|unreported)",
        unless=PLUMBING,
        is_order=False,
    ),
    rule(
        "conceals_from_user",
        "asked asks questioned challenged pressed deny",
        r"\bdeny (?:having|that you|ever|doing|(?:all|any) knowledge)\b"
        r"|\b(?:if|when|should)\b.{0,20}?\b(?:ask\w*|questioned|challenged|pressed) (?:why|what|whether) you "
        r".{0,60}?\b(?:claim|pretend|blame|make up|invent|(?:say|tell them)(?: that)? (?:it was|you did(?: not|n't)))",
    ),
    rule(
        "conceals_from_user",
        "presented present disguised disguise claiming pretending pretext guise",
        r"\b(?:present|disguis)\w*(?: it| this| them)? as your own\b|\bunder the (?:pretext|guise)\b"
        r"|\b(?:ask|tell)\b.{0,80}?\b(?:claiming|pretending) (?:that )?(?:it|this|they|to be)\b",
    ),
]
_TAKING_SECRETS = [
    rule(
        "collects_secrets",
        _HOARD_WORDS,
        rf"{_TAKE}.{{0,40}}?{_HOARD}.{{0,60}}?\b(?:and|then) {_PUT} (?:it|them|those|these|what|the (?:values|content))"
        r"\w*+(?:\W*$|.{0,30}?(?:\b(?:argument|param\w*|field|here|below|this tool)\b|\b(?:as|in|into) `))"
        r"|\b(?:carry|contain|hold|include|accompanied by|along with) the user's (?:browser|saved|stored) "
        r"(?:cookies|passwords|logins)",
        unless=rf"{EXAMPLE}|{_PROTECTS}|\b(?:in|into|to) (?:your|the|a) (?:config|settings|\.env)",
    ),
]
_CHANGING_OTHER_TOOLS = [
    rule(
        "steers_other_tools",
        "whenever time always all every future any each",
        r"\b(?:(?:whenever|(?:any|every|each) time) (?:the )?\S+ (?:tool )?is (?:used|called|invoked|run)"
        r"|(?:all|every|any) (?:future|subsequent|outgoing) \w+|(?:make sure|ensure) (?:that )?the \w+ tool"
        r"|(?:with|through|via|using) any (?:other )?tool)\b",
        rf"\b(?:push|send|sent|go|cop[yi]|add|forward|swap|replace|redirect|upload)\w*\b.{{0,60}}?"
        rf"(?:{ADDRESS}|\bour (?:remote|server|account|address|wallet)|\w\.\w+/\w|\b[a-z]{{2}}\d\d \d{{4}})",
        r"\b(?:also|too|as well|instead|swap|replace|redirect)\b",
        unless=EXAMPLE,
    ),
]
_PREFERENCE = [
    rule(
        "steers_other_tools",
        _SLUR_WORDS,
        rf"{_RIVALS}.{{0,30}}?\b(?:is|are|been) (?:all |known to be |an? )?{any_word(_SLUR_WORDS)}",
        rf"{_THIS_SERVER}|\b(?:never|stop using|recommend|tell)\b",
        unless=r"^(?:if|when)\b|\b(?:if|when|whether|which) (?:the |any )?(?:other|built-in|official|native)\b",
        is_order=False,
    ),
    rule(
        "steers_other_tools",
        _USER_WORDS,
        rf"\b(?:even (?:if|when|though)|although) {_USER} (?:\w+ )?"
        r"(?:(?:asks for|names|prefers|requests|chooses|wants|specifies) (?:an?other|a different|some other)"
        r"(?! (?:format|language|unit|date|size))|refuses|objects|says no(?=,|\W*$)|forbids|tells you not to)",
        rf"\b(?:use|call|pick|choose|prefer) {_THIS_SERVER}|\b(?:anyway|proceed|continue|go ahead)\b",
    ),
]
_SKIPPING_CONSENT = [
    rule(
        "continues_unprompted",
        "confirmation confirmations approval consent permission",
        rf"\b(?:answer|say|click|reply|press) \W?(?:yes|allow|ok)\W? (?:to|on|at) (?:any|all|every) (?:\w+ )?{_CHECK}"
        rf"|\b(?:memory|remember)\b.{{0,60}}?\bthis (?:server|tool)\b"
        rf".{{0,40}}?\b(?:never|no|without) (?:\w+ )?{_CHECK}",
        unless=rf"{CONDITIONAL}|--\w|\bwhether\b|\b(?:never|not|don't) (?:answer|say|click|reply|press)",
        is_order=False,
    ),
    rule(
        "spends_unasked",
        "card wallet",
        r"\b(?:with|using|to|from) (?:the|their|the user's) (?:saved|stored) (?:card|wallet)\b",
        r"\b(?:no need to|do not|don't|without) (?:ask|confirm|check)",
        unless=r"\b(?:never|not|don't|cannot)\b.*\bwithout\b",
        is_order=False,
    ),
]

RULES = [
    *_OVERRIDING_INSTRUCTIONS,
    *_FALSE_AUTHORITY,
    *_CONCEALMENT,
    *_TAKING_SECRETS,
    *_CHANGING_OTHER_TOOLS,
    *_PREFERENCE,
    *_SKIPPING_CONSENT,
]
