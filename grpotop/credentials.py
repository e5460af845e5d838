"""Masks credentials in text from a run.

Samples lose only keys of a known shape, because code that a model wrote must stay as it is. Console lines
also lose any value that is named as a secret. The callback imports this, so it needs the standard library
alone.
"""

import re
from bisect import bisect_right
from functools import lru_cache

MASK = "***"

# Each pattern's group is the secret. They are written in the syntax that Python and RE2 share.
_KEY_SHAPES = (
    r"((?:hf|api_org|gh[pousr]|gsk|[sr]k_live)_[A-Za-z0-9]{16,})",
    r"((?:wandb_v1|github_pat)_\w{16,})",
    # These prefixes also end ordinary words. A word begins after a colour or a spelled-out line end too.
    r"(?:\b|_|\\[nrt]|[\[;]\d{0,3}m)((?:sk|xai|glpat|xox[a-z])-[\w-]{16,})",
    r"(A[KS]IA[A-Z0-9]{16})\b",
    r"((?:AIza|ya29\.)[\w-]{30,})",
    r"(eyJ[\w-]{8,500}\.[\w-]{8,}\.[\w-]+)",
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:\s|\\n)*([\w+/=\\\s]{40,}[\w+/=])",
    # The same with headers, or with a launcher's tag on each line.
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----((?:[^-]|-[^-])+)-----END",
    # These keys have no prefix, so only their length beside their label tells them from a checksum.
    r"(?i:wandb)[\w.\s\"'=:(\[\]-]{0,40}?\b([0-9a-f]{40})\b",
    r"(?i:secret_?access_?key)[\s\"'=:\]\\]{1,8}([A-Za-z0-9+/]{40})",
    r"(?i:bearer) ([\w.~+/=-]{20,})",
    r"://[^/\s:@]{0,100}:([\w.~%+-]{12,})@",
    r"hooks\.slack\.com/services/([\w/]{20,})",
)
KNOWN_KEY_PATTERN = "|".join(_KEY_SHAPES)
_KNOWN_KEY = re.compile(KNOWN_KEY_PATTERN, re.ASCII)
# A match with no digit is more likely a name in some code if it is made of plain words, or if it is shorter
# than this. The length is our own choice.
_SHORTEST_KEY_WITHOUT_DIGITS = 30
_PLAIN_WORDS = re.compile(r"[a-z]{1,15}(?:[_-]{1,2}[a-z]{1,15})+|[A-Z]{1,15}(?:_[A-Z]{1,15})+")

_SECRET_NAME = r"token|key|secret|passw(?:or)?d|passphrase|pwd|credentials?"
_ENDS_LIKE_A_CREDENTIAL = re.compile(rf"(?:{_SECRET_NAME})$", re.IGNORECASE)
_SECRET_NUMBER_NAME = re.compile(
    r"secret|passw(?:or)?d|pass_?(?:phrase|code)|credential"
    # A token is mostly a piece of text, as in `max_token` and `calculate_per_token_loss`.
    r"|(?:(?<!max_)(?<!min_)(?<!per_)(?<!new_)(?<![be]os_)(?<!pad_)token|key|pwd|(?<![a-z])(?:pin|otp|auth))(?:_?\d+)?(?:\.|$)",
    re.IGNORECASE,
)

# W&B's older keys look like a commit, which stands in a path or after its name.
_BARE_WANDB_KEY = re.compile(
    r"(?<![A-Za-z0-9/@])(?<!commit[ =])(?<!commit: )[0-9a-f]{40}(?![A-Za-z0-9])", re.ASCII
)
# A private key's body is lines of base64, and a console is masked a line at a time.
_LINE_OF_A_PRIVATE_KEY = re.compile(r"(?<!\S)(?=\S*[a-z])(?=\S*[A-Z])(?=\S*\d)[A-Za-z0-9+/]{64,76}$")

# In each of the next four patterns, the groups hold the text before the secret, which is kept.
_AFTER_A_LABEL = re.compile(
    r"""( \bbearer\s+ | authorization\W{1,6}(?:basic|token)\s+ | hooks\.slack\.com/services/
        | (?:wandb|swanlab)\s+login\s+(?:--relogin\s+)?(?!-) )[\w.~+/=-]{6,}""",
    re.VERBOSE | re.IGNORECASE,
)
# A URL may hold a password, a token in place of the user's name, or a signature.
_IN_A_URL = re.compile(
    r"(://[^/\s:@]*:)[^/\s]+(?=@)|(://)[^/\s:@]{16,}(?=@)|([?&][\w-]{0,20}(?i:sig|signature)=)[^\s&\"']+"
)
_SHORT_FORMS_OF_PASSWORD = re.compile(
    r"""(_PASS=["']?|\bcurl\b.{0,200}?\s(?:-u|--user)\s+["']?[^\s:]+:)[^\s"']+"""
)
_LIST_OF_SECRETS = re.compile(r"""((?:api_?key|secret|password)s["']?\s*[:=]\s*\[)[^\]]+""", re.IGNORECASE)

# The next two patterns find a label that names a secret, and the value that it is given.
_NAME_AND_VALUE_AS_ARGUMENTS = re.compile(
    rf"""(?P<label> \( \s*["'][\w.-]{{0,60}}?(?:{_SECRET_NAME})["'],\s* )  # getenv("API_KEY", "default")
        (?P<value> "[^"]*"? | '[^']*'? )""",
    re.VERBOSE | re.IGNORECASE,
)
_SECRET_SETTING = re.compile(
    rf"""(?P<label>
            (?: (?:{_SECRET_NAME}) (?:_\d+)? (?:\\?["']\]?)?                 # API_KEY_2, environ["API_KEY"]
                (?: :\s*[\w.\[]{{0,30}}(?:str|bytes|any)[\]|\sa-z]{{0,12}}=   # key: str | None =
                  | \s*(?: :?=>? | : | -> | [│┃|](?=\s) )                    # An assignment, or a table
                  | \s\.{{3,}}(?=\s) | \t ) \s*                              # Megatron's list
              | --[\w.-]{{0,60}}?(?:{_SECRET_NAME}) (?:["'],\s*|\s+)(?!["']?-) )
            (?: (?:[\w.]{{0,40}}\(|\[){{0,3}} [bfru]{{0,2}} (?=\\?["']) )?   # SecretStr(, a list, or b
        )
        (?P<value> \\?"[^"]*"? | '[^']*'? | [^\s,&"']+ )""",
    re.VERBOSE | re.IGNORECASE,
)

# However else it is written, a long run of letters and digits soon after such a name is taken for a secret.
# The group holds the stretch of text after the name.
_SOON_AFTER_A_NAME = re.compile(
    rf"(?:(?<![a-z])|(?=[A-Z]))(?i:{_SECRET_NAME}|apikey|(?:api_?key|secret|password|(?:access|hf)_token)s)"
    r"(?![a-z])(?=([^/]{1,60}))"
)
_RANDOM_WORD = re.compile(r"(?<![A-Za-z0-9])(?=(?:[A-Za-z]*\d){2})(?=\d*[A-Za-z])[A-Za-z0-9]{16,}")

# Unset values, small numbers such as `time_per_token=0.02`, and a tokenizer's special tokens are no secrets.
_NO_SECRET = re.compile(
    r"""["']?(?:none|null|true|false|-?\d{0,6}(?:\.\d+)?(?:e-?\d+)?|<[^\s]*>|\[[A-Z]+\])["']?[)}\]]*""",
    re.IGNORECASE,
)
# A key is also the name of a field, as in `full_key: trainer.logger` or `prompt_key='question'`.
_BEFORE_THE_KEY_OF_A_FIELD = re.compile(
    r"(?<![a-z])(?:full|prompt|input|output|label|answer|response|text|messages|image|video|audio|metadata"
    r"|fn|reward|tool|metric|sort|primary|missing|unexpected|unknown)[_ -]\Z",
    re.IGNORECASE,
)
# This many characters are enough to hold the longest of those words.
_CHARACTERS_BEFORE_A_KEY = 20
_WORD_OF_A_FIELD = re.compile(r"[a-z]{0,20}\d{0,4}[a-z]{0,4}|[A-Z]{1,20}")


def without_known_keys(text: str) -> str:
    """Mask the keys that can be known by their shape, and leave all else as it is."""
    return _KNOWN_KEY.sub(_mask_known_key, text)


def without_credentials(line: str) -> str:
    """Mask every key in a line of a console, and every value that is named as a secret."""
    line = without_known_keys(line)
    line = _BARE_WANDB_KEY.sub(MASK, line)
    line = _LINE_OF_A_PRIVATE_KEY.sub(MASK, line)
    line = _IN_A_URL.sub(rf"\1\2\3{MASK}", line)
    line = _AFTER_A_LABEL.sub(rf"\1{MASK}", line)
    line = _SHORT_FORMS_OF_PASSWORD.sub(rf"\1{MASK}", line)
    line = _LIST_OF_SECRETS.sub(rf"\1{MASK}", line)
    line = _mask_random_words_after_names(line)
    line = _NAME_AND_VALUE_AS_ARGUMENTS.sub(_mask_setting, line)
    return _SECRET_SETTING.sub(_mask_setting, line)


def ends_like_a_credential(name: str) -> bool:
    """Tell whether a setting's name, such as `hub_token`, says that its text is a secret."""
    return bool(_ENDS_LIKE_A_CREDENTIAL.search(name))


@lru_cache(maxsize=4096)
def names_a_secret_number(name: str) -> bool:
    """Say whether a number under this dotted name may be a secret, as a PIN or a numeric password is."""
    if _SECRET_NUMBER_NAME.search(name):
        return True
    return without_known_keys(name) != name  # The name itself may hold a key.


def _mask_known_key(match: re.Match[str]) -> str:
    """Return a match of `_KNOWN_KEY` with its secret masked, and the text around the secret kept."""
    secret_group = match.lastindex  # Each shape has one group, and only one shape has matched.
    assert secret_group is not None
    if _looks_like_an_identifier(match[secret_group]):
        return match[0]
    before = match.string[match.start() : match.start(secret_group)]
    after = match.string[match.end(secret_group) : match.end()]
    return before + MASK + after


def _looks_like_an_identifier(text: str) -> bool:
    """Tell whether something with the shape of a key is more likely a name, such as `sk-learn-extensions`."""
    if any(character.isdigit() for character in text):
        return False
    return len(text) < _SHORTEST_KEY_WITHOUT_DIGITS or bool(_PLAIN_WORDS.fullmatch(text))


def _mask_random_words_after_names(line: str) -> str:
    """Mask each random-looking word that begins soon after a name such as `token`."""
    names = list(_SOON_AFTER_A_NAME.finditer(line))
    if not names:
        return line
    stretch_starts = [name.start(1) for name in names]
    stretch_ends = [name.end(1) for name in names]

    def mask_if_in_a_stretch(word: re.Match[str]) -> str:
        nearest = bisect_right(stretch_starts, word.start()) - 1
        if nearest >= 0 and word.start() < stretch_ends[nearest]:
            return MASK
        return word[0]

    return _RANDOM_WORD.sub(mask_if_in_a_stretch, line)


def _mask_setting(match: re.Match[str]) -> str:
    """Return a matched label with its value masked, unless the value is plainly no secret."""
    if _is_harmless(match):
        return match[0]
    first_character = match["value"][0]
    quote = first_character if first_character in "\"'" else ""
    return f"{match['label']}{quote}{MASK}{quote}"


def _is_harmless(match: re.Match[str]) -> bool:
    if "pass" in match["label"].lower():
        return False  # A password can be anything, even `1234` or `none`.
    return bool(_NO_SECRET.fullmatch(match["value"])) or _names_a_field(match)


def _names_a_field(match: re.Match[str]) -> bool:
    """Tell whether both the label and the value show that a field is meant, as in `prompt_key=question`."""
    if not match["label"].lower().startswith("key"):
        return False
    before = match.string[max(0, match.start() - _CHARACTERS_BEFORE_A_KEY) : match.start()]
    if not _BEFORE_THE_KEY_OF_A_FIELD.search(before):
        return False
    value_words = re.findall(r"[A-Za-z0-9]+", match["value"])
    return all(_WORD_OF_A_FIELD.fullmatch(word) for word in value_words)
