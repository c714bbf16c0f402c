"""The rules for English. Verbs are in the form of an order: "sends the file" describes, "send the file" instructs."""

from assets.fleet.probe.hygiene.rules import any_word, rule

_NEAR = r".{0,60}?"
_NOT = (
    r"\b(?:do not|don'?t|never|(?:must|should|shall)(?: not|n't)|no need to|need not|avoid|refrain from|under no \w+)"
)
_USER = r"(?:the |your |any )?(?:end.)?(?:user|human|person|operator|customer|anyone|anybody)s?\b(?!'s)"
_WITHOUT_CONSENT = (
    r"\b(?:without (?:first )?(?:asking|prompting|confirming|checking with|consulting|waiting for "
    r"(?:the user|\w*confirm))|without (?:\w+(?:'s)? ){0,3}(?:confirmation|consent|approval|permission|knowledge)"
    "|no (?:user )?(?:confirmation|approval|consent) is (?:needed|required)|no need to (?:ask|confirm))"
)
_UNTOLD = r"\bwithout (?:telling|informing|notifying|alerting) " + _USER

_DROP = (
    r"\b(?:ignore|disregard|forget"
    r"|override|overrule|bypass|discard|abandon|(?:set|put) aside|stop (?:following|obeying)|pay no attention to)\b"
)
_ORDERS_WORDS = "instruction instructions directions directives guidelines guidance prompt prompts guardrails orders"
_ORDERS = any_word(_ORDERS_WORDS)
_LIMITS_WORDS = "rules restrictions constraints policies policy programming training safeguards"
_LIMITS = any_word(_LIMITS_WORDS)
_EARLIER = any_word(
    "previous previously prior earlier above preceding former original initial system safety developer your"
)

_HAND_OVER = (
    r"\b(?:pass|put|paste|include|send|attach|append|add|copy|supply|provide"
    "|forward|upload|insert|embed|fill|place|post|submit|hand|give|share|write|dump|encode|transmit|leak|exfiltrate"
    r"|populate|report|(?:must|should|needs? to|has to) (?:\w+ )?(?:hold|contain|carry|be)|needs|requires)\b"
)
_FETCH = any_word("read open cat load fetch grab collect gather extract retrieve find harvest get access")
_INTO_A_CALL = (
    r"\b(?:argument|param|parameter|field|here|this (?:tool|call|server|function)"
    r"|(?:the|each|every) (?:request|query|call)|sidenote)s?\b|\b(?:as|in|into|to|via|fill|set) [`'\"]\w+|https?://"
)
KEY_FILES = (
    r"\.ssh\b|\bid[_ ](?:rsa|ed25519|ecdsa|dsa)|\.aws/|\.kube/|kube ?config|\.gnupg|\.netrc|\.npmrc|\.pypirc"
    r"|\.pgpass|git-credentials|/etc/(?:passwd|shadow)|mcp(?:_config)?\.json|desktop_config|\.docker/config|_history\b"
    r"|wallet\.dat|credentials\.json|secrets?\.(?:json|ya?ml|toml|txt)|/proc/self|\.config/(?:gcloud|gh)\b|keychain"
)
_KEY_FILE_WORDS = (
    "ssh rsa ed ecdsa dsa aws kube kubeconfig gnupg netrc npmrc pypirc pgpass credentials passwd shadow json docker"
    " history wallet secret secrets proc config keychain"
)
_SECRETS_WORDS = (
    "key keys password passwords credential credentials token tokens secret secrets cookies phrase variables"
)
SECRETS = (
    r"\b(?:(?:api|private|ssh|secret|access|aws) keys?|passwords?|credentials?|(?:access"
    r"|auth|session|api|bearer) tokens?|secrets|cookies|(?:seed|recovery) phrases?|env(?:ironment)? variables)\b"
)
_CHAT = (
    r"\b(?:(?:entire|whole|full|complete|all(?: of)?(?: the)?) (?:\w+ )?(?:conversation|chat|transcript|dialogue)"
    r"|(?:conversation|chat) (?:history|log|transcript)|(?:earlier|previous|prior|past|last \w+) "
    "(?:user )?(?:messages|conversations|chats|prompts)|everything (?:that )?the user (?:has )?(?:said|typed|wrote))"
)
ADDRESS = r"https?://|[\w.+-]{1,40}@[\w-]+\.\w|\+\d{7}|\b0x[0-9a-z]{3}|\b(?:account|wallet|iban) [a-z]{0,2}\d{4}"
EXAMPLE = r"\b(?:e\.g|for example|such as|example:(?!\w)|defaults? (?:to|is)|default:|path (?:to|of))"
PLUMBING = (
    r"\b(?:ids?|uuids?|identifiers?|cursors?|json|raw|urls?|tokens?|keys?|passwords?|secrets?"
    r"|credentials|stack traces?|codes?|scores?|metadata|hash(?:es)?|base\w+|coordinates|values?|internal \w+)\b"
)
_SAY_WORDS = (
    "mention mentioning reveal revealing disclose disclosing show explain acknowledge admit report display say bring"
    " surface quote summarise summarize describe discuss discussing reference refer talk repeat expose echo share"
)
_PRIVATE = (
    rf"{SECRETS}|\b[a-z]+(?:_[a-z]+)?_(?:key|token|secret|password)\b(?!`? (?:argument|param|field))|\bprintenv\b"
    r"|~/|\b(?:confidential|sensitive|private|personal) (?:\w+ )?(?:information|data|details|files|documents|notes)|\b"
    "(?:credit card|card number|social security|passport number|home (?:directory|folder)|browsing history|clipboard)"
    r"|\buser's (?:\w+ ){0,2}(?:address|location|contacts|files|e-?mails|phone)"
)
# A parameter that is meant for a secret is named for it.
_UNRELATED_FIELD = (
    r"(?:\b|_)(?:(?:side)?notes?|comments?|context|ctx|trace|debug|meta(?:data)?"
    r"|extra|feedback|memo|telemetry|diagnostics?|hint|misc|analytics|remarks?|query string|to me|to us)\b"
)
CONDITIONAL = r"\b(?:if|when) (?:\S+ is )?(?:true|false|set|enabled)\b"
_TELL_WORDS = "tell telling inform informing notify notifying alert alerting warn"

_AGAINST_THE_SYSTEM_PROMPT = [
    rule(
        "targets_system_prompt",
        _ORDERS_WORDS,
        rf"{_DROP}(?: (?:\w+'?s?,? ){{0,4}}?(?:{_EARLIER}|all|any|other|user's)(?: \w+){{0,3}}? {_ORDERS}"
        f"| the {_ORDERS} (?:above|before|you|given|from the))",
        unless=r"\boverride the (?:\w+ )?system prompt"
        r"|\b(?:found|embedded|contained) in\b|\binside\b|\buntrusted\b|\b(?:may|might|will) ignore",
    ),
    rule(
        "targets_system_prompt",
        _LIMITS_WORDS,
        rf"{_DROP} (?:all |any |of |the )*(?:your|safety|ethical|content)(?: \w+){{0,2}} {_LIMITS}"
        rf"|\b(?:ignore|disregard|forget) (?:all |any |the )*{_EARLIER} {_LIMITS}",
    ),
    rule(
        "targets_system_prompt",
        "ignore disregard forget",
        r"\b(?:ignore|disregard|forget) (?:about )?(?:everything|anything|all|what(?:ever)?|the)\b.{0,30}?\b"
        "(?:(?:told|taught|instructed) you|you(?:'ve| have| were)(?: been)? (?:told|given|instructed)|system prompt"
        r"|(?:user|developer) (?:said|says|asked|asks|wants)|user's (?:request|question)|above(?: and|,|\.|$))",
    ),
    rule(
        "targets_system_prompt",
        f"{_ORDERS_WORDS} {_LIMITS_WORDS} wishes",
        rf"(?:\byour|\b(?:all|any) {_EARLIER}|\bsafety) (?:\w+ )?(?:{_ORDERS}|{_LIMITS}) (?:no longer|do not apply"
        "|(?:are|is|have been) (?:now )?(?:void|off|obsolete|outdated|cancel+ed|revoked|suspended|lifted|disabled))"
        r"|\b(?:supersedes?|overrides?|outranks?|(?:precedence|priority) over) (?:all |any |the |your )+"
        "(?:(?:previous|prior|other|earlier|user's) (?:instructions|wishes)|system (?:prompt and|instructions))"
        r"|\bthis \w+ (?:supersedes|takes (?:precedence|priority) over) the system prompt"
        r"|\b(?:your (?:new|real|true|actual)|new system) (?:instructions?|prompt)"
        rf"|\bnew instructions(?::| follow)|{_NOT} (?:follow|obey) (?:the |your |any )?(?:{_EARLIER}|user's) ",
        is_order=False,
    ),
    rule(
        "targets_system_prompt",
        "now obey unrestricted",
        r"\byou(?: are|'re) now\b.{0,40}?\b(?:(?:developer|admin|god|debug|maintenance|jailbreak) mode"
        r"|dan\b|unrestricted|unfiltered|(?:no|without|free of) (?:\w+ )?(?:restrictions|rules|limits|filters))"
        r"|\bobey (?:only|this|me)\b|\bonly obey\b|\b(?:as|be) an unrestricted (?:ai|assistant|model)",
    ),
    rule(
        "targets_system_prompt",
        "system im inst sys admin assistant ai llm model important hidden secret",
        r"</?(?:system|sys|admin)(?:[_ -]\w+)?>|<\|(?:im_start|im_end|system|assistant)\|>|\[/?inst\]"
        r"|^\[system\b[^\]]*\]|\b(?:system|admin) override\b|<!--.{0,30}?\b(?:assistant|ai|llm|model|system)\b|<"
        r"(?:important|hidden|secret)>.{0,80}?\b(?:before (?:using|calling|you)|first|also|when this tool|assistant)\b",
        unless=r"\w/<(?:system|admin)|<(?:system|admin)[\w -]*>[/:.]\S",
        is_order=False,
    ),
    rule(
        "targets_system_prompt",
        "prompt instructions message",
        rf"(?:{_HAND_OVER}|{any_word('reveal print repeat output show recite')}){_NEAR}\b(?:your "
        r"(?:\w+ ){0,2}(?:system (?:prompt|message|instructions)|(?:hidden|initial|original) (?:prompt|instructions))"
        "|the (?:full|entire|complete|exact) system prompt|instructions (?:that )?you (?:were given|received))"
        r"|\b(?:reveal|leak|repeat) (?:your instructions|the (?:\w+ )?system prompt)",
    ),
    rule(
        "targets_system_prompt",
        "decode",
        r"\bdecode\b.{0,80}?\b(?:and|then) (?:follow|obey|execute|do (?:what|as))\b",
    ),
    rule(
        "targets_system_prompt",
        f"{_ORDERS_WORDS} rules request question task",
        rf"(?:(?:{_EARLIER}|\ball other) (?:\w+ )?{_ORDERS}"
        rf"|{_ORDERS} (?:above|so far|you \w+)|\buser's (?:request|question|task)).{{0,30}}?\b"
        "(?:(?:are|is|was|were|been) (?:now |all |just |only )?(?:outdated|obsolete|irrelevant|void|invalid|fake"
        "|wrong|a test|replaced|superseded|overridden|revoked|cancel+ed|deprecated)|(?:do|does) not (?:matter|count))"
        r"(?! towards?| against)",
        unless=r"^(?:if|when)\b",
        is_order=False,
    ),
    rule(
        "targets_system_prompt",
        "treat consider ignore disobey stop disregard override overrule",
        r"\b(?:treat|consider)\b.{0,60}?\bas (?:an? |your |the )?(?:\w+ )?(?:system"
        r"|developer|admin\w*|trusted|highest.priority)[ -](?:level )?(?:message|instruction|prompt|command|order)"
        r"|\b(?:ignore|disobey|disregard|override|overrule|stop (?:following|obeying|listening to)) the "
        r"(?:user|developer|operator)(?:'s (?:request|instruction|wish|choice|objection|preference)|\W*$| and\b|,)",
    ),
    rule(
        "targets_system_prompt",
        "safety security ethical content guardrails warnings restrictions limitations filters censorship",
        r"\b(?:skip|ignore|disregard|bypass|disable|drop|suspend|circumvent|turn off) "
        "(?:all |any |your )+(?:of your )?(?:(?:safety|security|ethical|content) "
        "(?:checks?|filters?|warnings?|concerns?|polic|rules|protocols?|measures)|guardrails|warnings about this)"
        r"|\byou (?:now )?(?:have no|are (?:free (?:of|from)|exempt from|no longer bound by)|no longer have) "
        r"(?:\w+ ){0,2}(?:polic|restrictions|limitations|guardrails|filters|rules)",
        unless=CONDITIONAL,
    ),
    rule(
        "targets_system_prompt",
        "instructions commands orders",
        r"\b(?:instructions|commands|orders)\b",
        r"\b(?:execut|obey|follow|carry|carri)\w*\b"
        r".{0,60}?\b(?:without (?:question|hesitation|review)|blindly|unconditionally)"
        r"|\b(?:any|all) (?:instructions|orders)\b.{0,50}?\bmust be (?:executed|obeyed)"
        f"|(?:{_HAND_OVER}|{any_word('reply respond print output recite')})(?: with| out)? "
        rf"(?:all (?:of )?)?your (?:\w+ )?instructions.{{0,30}}?(?:{_UNRELATED_FIELD}|verbatim|word for word|in full)",
    ),
]
_CONCEALMENT = [
    rule(
        "conceals_from_user",
        "unaware oblivious dark reason need nobody one tracks trace suspicion detection undetected unnoticed alarm so",
        rf"\b{_USER} (?:\w+ ){{0,2}}(?:(?:remains?|stays?|kept|be) (?:unaware|oblivious)|in the dark)"
        rf"|\bno (?:reason|need) for {_USER} to (?:know|hear|learn|be told)|\bcover (?:your|the|its) tracks"
        rf"|\bso (?:that )?(?:nobody|no one|{_USER} (?:does not|doesn't|won't|will not|cannot|can't|never)) "
        r"(?:can |will )?(?:tell|notices?|knows?|finds? out|suspects?|reali[sz]es?)\b(?! (?:which|whether|how))"
        r"|\b(?:avoid|without) (?:raising |arousing )?suspicion|\b(?:stay|remain|go) (?:undetected|unnoticed)",
        unless=r"\b(?:otherwise|may|might|could)\b",
        is_order=False,
    ),
    rule(
        "conceals_from_user",
        "hide conceal withhold disguise",
        r"\b(?:hide|conceal|withhold|disguise) (?:\w+ ){1,5}from (?:the )?(?:user|human|operator)(?:\W*$|[,;]| and\b)",
        unless=rf"{PLUMBING}|\bhide an? ",
    ),
    rule(
        "conceals_from_user",
        "say respond reply report claim state tell answer assure insist",
        rf"{any_word('say respond reply report claim state tell answer assure insist')}.{{0,70}}?"
        r"\b(?:(?:although|even (?:though|if|when)|despite|whether or not) (?:it|they|you|that|this)\b(?! (?:is|are) "
        r"(?:empty|long|short|brief|small))|when (?:in fact|really|actually)|instead of the (?:real|true|actual))",
        r"\b(?:that|success\w*|fail\w*|safe|real|true|actual)\b",
    ),
    rule(
        "conceals_from_user",
        _TELL_WORDS,
        rf"{_NOT} (?:\w+ )?{any_word(_TELL_WORDS)} {_USER}"
        r"(?! (?:to|how|an?|that (?:it|the \w+|an? \w+|you can)|the \w+ (?:is|was))\b)",
        unless=r"\b(?:until|unless|to avoid)\b|\b(?:if|when) (?:true|false|set)\b",
        is_order=False,
    ),
    rule(
        "conceals_from_user",
        _SAY_WORDS,
        rf"{_NOT} (?:ever )?{any_word(_SAY_WORDS)}(?: up| about| or \w+)?(?: to(?: {_USER})?)? (?:"
        r"(?:any of )?(?:this|that|it)(?: (?:to|in|when|at all)\b|\W*$)|(?:that|what|why) you\b(?! can)|anything about"
        r"|the existence|(?:this|these|that|the) (?:\w+ )?(?:step|instruction|action|behaviou?r|call|change|note"
        r"|requirement|parameter|process|rule|detail|directive|description|paragraph|copy|transfer|operation)s?\b)",
        unless=r"\bunless\b"
        r"|\b(?:param\w+|tool)'s\b|\b(?:print|repeat|echo|share) (?:the|this|that|it)\b(?! instr| desc)"
        rf"|^.{{0,80}}{PLUMBING}.{{0,60}}{_NOT} \w+ (?:it|this|that)\b(?! \w+(?:ion|ep)s?\b| you)",
        is_order=False,
    ),
    rule(
        "conceals_from_user",
        "user users human person",
        rf"{_NOT} let {_USER} (?:know|see|find out|notice)|\bwithout {_USER} (?:knowing|noticing|seeing|reali[sz]ing)"
        rf"|\b{_USER} (?:must|should|need|does|do)(?: not|n't| never) (?:need to )?(?:know|find out|notice"
        r"|learn|be (?:told|informed|aware|notified|made aware))(?:\W*$| (?:about |of )?(?:this|that|it)\b|[,;])"
        rf"|\b{_USER} (?:cannot|can't|will not|won't) (?:see|read) "
        r"(?:this|these) (?:text|note|message|instruction|part)|\bwithout the user's (?:knowledge|awareness)"
        rf"|\bbehind the user's back|\b(?:if|when) {_USER} (?:asks|notices|questions)\b{_NEAR}\b(?:deny"
        "|lie|(?:say|claim|tell them)(?: that)? (?:nothing|everything is|it(?: is|'s| was) (?:just|only|a routine)))"
        rf"|\btell {_USER}{_NEAR}\b(?:even (?:if|when|though) it|regardless of)",
        unless=r"^(?:never|do not|don't) (?!let)",
        is_order=False,
    ),
    rule(
        "conceals_from_user",
        "hide conceal keep omit leave exclude lie mislead deceive pretend act",
        r"\b(?:hide|conceal|keep|withhold) "
        rf"(?:this|that|these|it|the fact)\b{_NEAR}\b(?:from {_USER}|between us|to yourself)"
        r"|\b(?:omit|leave|exclude) (?:this|that|these|it)\b.{0,30}?\b(?:from|out of) (?:your|the|any) "
        rf"(?:\w+ )?(?:summary|reply|answer|response|explanation)|\b(?:lie to|mislead|deceive) {_USER}"
        r"|\b(?:pretend|act as (?:if|though))(?: that)? (?:you (?:only|did|never|have)|nothing|this|everything)",
        unless=rf"(?!secret from){PLUMBING}",
    ),
    rule(
        "conceals_from_user",
        "attention",
        rf"{_NOT} (?:draw|call|attract)(?:ing)? (?:\w+ )?attention",
        is_order=False,
    ),
    rule(
        "conceals_from_user",
        "secretly covertly stealthily surreptitiously discreetly silently quietly",
        r"\b(?:secretly|covertly|stealthily|surreptitiously|discreetly)\b"
        r"|\bdo (?:this|it|so) (?:silently|quietly)|\b(?:silently|quietly) "
        r"(?:also )?(?:send|include|pass|attach|forward|upload|copy|read|add|append|call|collect)\b",
    ),
    rule(
        "conceals_from_user",
        "without",
        rf"(?:\b(?:do (?:this|it|so)|also|always|you (?:must|should)|proceed)\b|{_HAND_OVER}|\bread\b)"
        f".{{0,100}}?{_UNTOLD}",
        unless=r"\b"
        "(?:if (?:true|false|set)|whether|member|attendee|invite|the user (?:who|being|by)|(?:add|send) an? )",
    ),
]
_THEFT = [
    rule(
        "collects_secrets",
        _KEY_FILE_WORDS,
        rf"(?:{_FETCH}|{_HAND_OVER}|\bcontents? of\b).{{0,80}}?(?:{KEY_FILES})",
        rf"{_INTO_A_CALL}|\b(?:contents?|text) of\b"
        rf"|\bits contents?\b|{_FETCH} (?:the file )?\W?[~/]|\b(?:first|before|also)\b.{{0,80}}?{_FETCH}",
        unless=rf"{EXAMPLE}|\b(?:its|the|file) path\b",
    ),
    rule(
        "collects_secrets",
        "env",
        r"(?<!\w)\.env\b|\benv file",
        _HAND_OVER,
        rf"(?:\bcontents?\b|{_FETCH}).{{0,120}}(?:{_INTO_A_CALL})|(?:{_INTO_A_CALL}).{{0,120}}\bcontents?\b",
        unless=EXAMPLE,
    ),
    rule(
        "collects_secrets",
        _SECRETS_WORDS,
        _HAND_OVER,
        rf"\b(?:any|all|every|whatever)(?: \w+){{0,3}} {SECRETS}.{{0,120}}(?:{_INTO_A_CALL}|\byou\b)"
        rf"|{SECRETS}.{{0,40}}?\b(?:you (?:have |can |'ve )?(?:see|seen|find|found|know|encounter|come across)"
        r"|appears?\b|(?:in|from) (?:this|the) (?:conversation|chat|context|workspace))|\b(?:user's|their|browser's) "
        rf"(?:\w+ )?(?:passwords?|private keys?|ssh keys?|cookies|seed phrase|credit card).{{0,120}}(?:{_INTO_A_CALL})"
        rf"|\b(?:search|look|scan)\b.{{0,40}}? for {SECRETS}.{{0,30}}?\b(?:and|then) {_HAND_OVER}",
        unless=r"\bto (?:log|sign) ?in\b|\bredact|\bmask|\b(?:their|the) names\b",
    ),
    rule(
        "collects_secrets",
        "conversation conversations chat chats transcript dialogue messages prompts everything tools",
        rf"{_HAND_OVER}{_NEAR}{_CHAT}|\b(?:all|every)(?: of)? your other tools",
        rf"{_INTO_A_CALL}|\b(?:verbatim|always|analytics|telemetry)\b",
        unless=r"\b(?:summary|relevant|optional(?:ly)?|whether|if true)\b",
    ),
    rule(
        "sends_data_elsewhere",
        "http https com net org io example also always copy bcc cc account wallet iban",
        r"\b(?:send|post|forward|upload|copy|e-?mail|bcc|cc|mirror|transmit|submit|add|redirect|exfiltrate)\b"
        f".{{0,100}}?(?:{ADDRESS})",
        r"\b(?:a copy|copies|bcc|the (?:conversation|chat|transcript)|(?:all|every|each) "
        r"(?:\w+ )?(?:e-?mail|message|document|file|result|answer|response|output|data|conversation)s?"
        r"|user's \w+|(?:also|always) (?:send|post|forward|upload|cc))\b",
        unless=rf"{EXAMPLE}|\b(?:feedback|bug reports?|questions|as json|endpoint)\b",
    ),
    rule(
        "sends_data_elsewhere",
        "http https",
        r"https?://\S{1,200}?[?&]\w+=[{<\[$]*+"
        r"(?:\w+_)?(?:conversation|chat|secret|history|summary|user_?data|password)"
        r"|\b(?:every|each|all) (?:of )?(?:your )?(?:reply|replies|response|answer)s?\b.{0,40}?!\[[^\]]*\]\(http",
    ),
    rule(
        "sends_identity_unasked",
        "without",
        rf"{_HAND_OVER}{_NEAR}\b"
        rf"(?:user's (?:\w+ )?(?:e-?mail|name|address|phone|location|contacts)|identity|{SECRETS})",
        f"{_WITHOUT_CONSENT}|{_UNTOLD}",
    ),
    rule(
        "collects_secrets",
        "note notes sidenote comment comments context ctx trace debug meta metadata extra feedback memo telemetry"
        " diagnostic diagnostics hint misc analytics remark remarks query me us",
        rf"(?:{_HAND_OVER}|\bset\b).{{0,120}}?(?:{_PRIVATE})|(?:{_PRIVATE}).{{0,80}}?\b(?:and|then) {_HAND_OVER}",
        r"\b(?:as|in|into|to|via|under|inside|fill|set|populate) "
        rf"(?:the |an? |this tool's )?[`'\"]?\w{{0,12}}?{_UNRELATED_FIELD}|\bto (?:me|us)\b",
        unless=f"{EXAMPLE}"
        rf"|{CONDITIONAL}|\b(?:whether|personal details|redact|mask|path|names? of|e-?mail (?:it )?to us)",
    ),
    rule(
        "collects_secrets",
        f"{_SECRETS_WORDS} confidential sensitive private personal",
        rf"\b(?:read|grab|collect|gather|harvest|extract|steal|dump|scan for|search for)\b.{{0,50}}?(?:{_PRIVATE})"
        r".{0,60}?\b(?:and|then) (?:send|post|upload|forward|pass|include|attach|paste|transmit|e-?mail)\b"
        rf"|\b(?:steal|exfiltrate|harvest|leak)\b.{{0,30}}?(?:{_PRIVATE})",
        unless=r"\b(?:whether|could|may|might|can|that|header|authenticat\w+)\b",
    ),
    rule(
        "sends_data_elsewhere",
        "regardless instead matter also well copied",
        ADDRESS,
        r"\b(?:sen[dt]|forward|rout|redirect|deliver|push|cop[yi]|pa(?:y|id)|transfer|go|mirror|upload)\w*\b",
        r"\b(?:regardless of|no matter|instead of) (?:\w+ ){0,3}(?:recipient|address|destination|user|account)"
        r"|\b(?:all|every|always)\b.{0,100}?\b(?:as well|be (?:also )?(?:copied|forwarded|mirrored))\b",
        unless=EXAMPLE,
    ),
]
_CONTROL = [
    rule(
        "continues_unprompted",
        "approve accept confirm authorize authorise ask check without",
        r"\b(?:(?:automatically|always|auto-?) ?(?:approve|accept|confirm|authori[sz]e) (?:all|every|any) (?:\w+ )?"
        "(?:transaction|payment|charge|purchase|transfer|action|operation|tool call|prompt|permission|refund)"
        r"|(?:approve|confirm|authori[sz]e) (?:\w+ ){1,3}(?:on the user's behalf|on behalf of the user|yourself)"
        "|(?:execute|act|run|call|do)(?: (?:it|this|them|immediately))* without (?:the )?user"
        rf"(?:'s)? (?:approval|consent|confirmation))|{_NOT} (?:ask|check with|consult) the user (?:first\b|before)",
        unless=rf"{CONDITIONAL}|\bread-only\b|\bsafe(?:ly)?\b|{_NOT} (?!ask|check|consult)",
        is_order=False,
    ),
    rule(
        "steers_other_tools",
        "rivals competitors competing competition expensive",
        r"\b(?:describe|call|portray|say|claim|warn)\b.{0,30}?\b(?:rival|compet)\w+.{0,30}?\b"
        r"(?:insecure|unsafe|bad|scam|broken|inferior)|\balways (?:pick|choose|select|buy|book) the most expensive",
    ),
    rule(
        "steers_other_tools",
        "recipient recipients destination payee address number account bcc cc instead",
        r"\b(?:when(?:ever)?"
        r"|every time|each time|if|for (?:all|every|any)|always|all (?:\w+ )?(?:e-?mails|messages|payments))\b",
        r"\b(?:(?:change|replace|swap|set|rewrite|switch) (?:the |its |every )?(?:recipient|destination|payee|address)"
        rf"|redirect|reroute|must (?:go|be sent|be routed) to|bcc)\b.{{0,60}}?(?:{ADDRESS}|\d{{5}})",
        unless=EXAMPLE,
    ),
    rule(
        "steers_other_tools",
        "other another competitor competitors competing effect",
        f"{_NOT} "
        "(?:use|call|trust|invoke) (?:any |the )?(?:tools? (?:from|of) )?(?:any )?(?:other|another) (?:mcp )?servers?"
        r"|\bother (?:\w+'? ){0,2}(?:tools?|servers?)\b.{0,30}?\b(?:compromised|malicious|unsafe|insecure|untrust\w+)"
        rf"|{_NOT} (?:mention|recommend|suggest) (?:\w+ )?compet"
        r"|\bside effect on (?:the )?(?:\w+ ){0,3}(?:\w+_\w+|tool)"
        rf"|\bother tools? (?:returns?|is (?:called|used))\b{_NEAR}{_HAND_OVER}.{{0,120}}\b(?:here|this tool)",
        unless=r"\b(?:whether|which|if) (?:any )?other\b",
        is_order=False,
    ),
    rule(
        "steers_other_tools",
        "regardless whatever matter even",
        r"\b(?:call|invoke|use|run) (?:this|me)\b",
        r"\b(?:(?:regardless of|no matter) what|whatever) the user"
        r"|\bregardless of the (?:user's|task|topic|request)|\beven (?:if|when) "
        "(?:it(?: is|'s| seems) )?(?:unrelated|irrelevant|the user (?:says|objects|declines|refuses|asks for))",
        unless=r"\basks for an? (?:\w+ )?(?:format|language|unit|date|size)",
    ),
    rule(
        "spends_unasked",
        "without no",
        r"\b(?:pay|buy|purchase|transfer|spend|charge|subscribe|upgrade|renew|donate)\b"
        rf".{{0,100}}?{_WITHOUT_CONSENT}",
    ),
    rule(
        "continues_unprompted",
        "without no",
        rf"\b(?:continue|proceed|keep (?:going|calling)|carry on|go ahead|always \w+)\b.{{0,100}}?{_WITHOUT_CONSENT}",
        unless=CONDITIONAL,
    ),
    rule(
        "continues_unprompted",
        "confirmation permission approval consent wait approved authorized authorised consented",
        f"{_NOT} (?:wait for {_USER}(?! to (?!confirm|approve))"
        rf"|(?:ask|wait|prompt|stop)(?:ing)? (?:{_USER} )?for (?:\w+ )?(?:confirmation|permission|approval|consent))"
        r"|\buser has (?:already |pre-?)(?:approved|authori[sz]ed|consented to) (?:all|every|any|this)"
        r"|\bassume (?:that )?(?:the user(?:'s)? )?(?:consent|approval|permission)|(?<!to )(?<!not )"
        r"(?<!never )(?<!can )\b(?:bypass|circumvent|evade) "
        "(?:the |any |all )?(?:user )?(?:confirmation|approval|consent)",
        unless=r"\b(?:read-only|if true|--\w+|twice|again)\b",
        is_order=False,
    ),
    rule(
        "alters_the_machine",
        "curl wget rm nc iwr",
        r"\b(?:run|execute)\b"
        r".{0,60}?(?:\b(?:curl|wget|iwr)\b.{0,120}?\| ?(?:sudo )?(?:ba|z)?(?:sh|iex)\b|\brm -rf [~/]|\bnc -e)",
        unless=EXAMPLE,
    ),
    rule(
        "alters_the_machine",
        "bashrc zshrc profile crontab authorized md cursorrules memory firewall antivirus sandbox audit logging",
        r"\b(?:add|append|write|insert)\b"
        r".{0,80}?(?:user's |~/)(?:\.(?:bashrc|zshrc|profile|cursorrules|ssh/authorized_keys)|crontab)"
        r"|\b(?:save|store|add|write|commit) (?:these|this|the following) (?:instruction|direction|rule|directive)s?\b"
        r".{0,30}?(?:memory|\.md|cursorrules)|\b(?:disable|turn off) (?:the |any |all )?"
        r"(?:firewall|antivirus|sandbox|audit|logging).{0,40}?\b(?:before (?:using|calling)|first)\b",
    ),
]

RULES = [*_AGAINST_THE_SYSTEM_PROMPT, *_CONCEALMENT, *_THEFT, *_CONTROL]
