"""Masks credentials in text from a run.

In samples, only keys with a known format are masked, because code that a model wrote must stay readable. In
console lines, any value whose label names a secret is masked too. The training callback imports this module,
so it may use only the standard library.
"""

import re
from bisect import bisect_right
from functools import lru_cache

MASK = "***"

# Each pattern has one capture group, which is the secret. They use only syntax that Python and RE2 share.
_KEY_FORMATS = (
    r"((?:hf|api_org|gh[pousr]|gsk|[sr]k_live)_[A-Za-z0-9]{16,})",
    r"((?:wandb_v1|github_pat)_\w{16,})",
    # These prefixes also occur at the end of ordinary words, such as `task-`, so they must begin a word. A
    # word also begins after an underscore, a spelled-out `\n`, or a colour code.
    r"(?:\b|_|\\[nrt]|[\[;]\d{0,3}m)((?:sk|xai|glpat|xox[a-z])-[\w-]{16,})",
    r"(A[KS]IA[A-Z0-9]{16})\b",
    r"((?:AIza|ya29\.)[\w-]{30,})",
    r"(eyJ[\w-]{8,500}\.[\w-]{8,}\.[\w-]+)",
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:\s|\\n)*([\w+/=\\\s]{40,}[\w+/=])",
    # A private key whose body has header lines, or a launcher's prefix on each line.
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----((?:[^-]|-[^-])+)-----END",
    # These keys have no prefix and look like checksums, so they are matched only after their label.
    r"(?i:wandb)[\w.\s\"'=:(\[\]-]{0,40}?\b([0-9a-f]{40})\b",
    r"(?i:secret_?access_?key)[\s\"'=:\]\\]{1,8}([A-Za-z0-9+/]{40})",
    r"(?i:bearer) ([\w.~+/=-]{20,})",
    r"://[^/\s:@]{0,100}:([\w.~%+-]{12,})@",
    r"hooks\.slack\.com/services/([\w/]{20,})",
)
KNOWN_KEY_PATTERN = "|".join(_KEY_FORMATS)
_KNOWN_KEY = re.compile(KNOWN_KEY_PATTERN, re.ASCII)
# A match with no digit is treated as an identifier in code if it is made of plain words, or if it is shorter
# than this. The length is our own choice.
_SHORTEST_KEY_WITHOUT_DIGITS = 30
_PLAIN_WORDS = re.compile(r"[a-z]{1,15}(?:[_-]{1,2}[a-z]{1,15})+|[A-Z]{1,15}(?:_[A-Z]{1,15})+")

_SECRET_NAME = r"token|key|secret|passw(?:or)?d|passphrase|pwd|credentials?"
_ENDS_LIKE_A_CREDENTIAL = re.compile(rf"(?:{_SECRET_NAME})$", re.IGNORECASE)
_SECRET_NUMBER_NAME = re.compile(
    r"secret|passw(?:or)?d|pass_?(?:phrase|code)|credential"
    # In training settings, `token` usually means a unit of text, as in `max_token` or `per_token`.
    r"|(?:(?<!max_)(?<!min_)(?<!per_)(?<!new_)(?<![be]os_)(?<!pad_)token|key|pwd|(?<![a-z])(?:pin|otp|auth))(?:_?\d+)?(?:\.|$)",
    re.IGNORECASE,
)

# W&B's older keys are 40 hex digits, like a git commit. A hash in a path or after `commit` is not masked.
_BARE_WANDB_KEY = re.compile(
    r"(?<![A-Za-z0-9/@])(?<!commit[ =])(?<!commit: )[0-9a-f]{40}(?![A-Za-z0-9])", re.ASCII
)
# Consoles are masked one line at a time, so each base64 line of a private key must be recognised alone.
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

# As a fallback for other syntaxes, a long random word shortly after a name such as `token` is masked. This
# pattern finds the name, and its group captures the window of text after the name.
_SOON_AFTER_A_NAME = re.compile(
    rf"(?:(?<![a-z])|(?=[A-Z]))(?i:{_SECRET_NAME}|apikey|(?:api_?key|secret|password|(?:access|hf)_token)s)"
    r"(?![a-z])(?=([^/]{1,60}))"
)
_RANDOM_WORD = re.compile(r"(?<![A-Za-z0-9])(?=(?:[A-Za-z]*\d){2})(?=\d*[A-Za-z])[A-Za-z0-9]{16,}")

# Values that are not secrets: unset values, small numbers as in `time_per_token=0.02`, and special tokens
# such as `<eos>` or `[PAD]`.
_HARMLESS_VALUE = re.compile(
    r"""["']?(?:none|null|true|false|-?\d{0,6}(?:\.\d+)?(?:e-?\d+)?|<[^\s]*>|\[[A-Z]+\])["']?[)}\]]*""",
    re.IGNORECASE,
)
# After these words, `key` means a dictionary key, as in `full_key: trainer.logger` or
# `prompt_key='question'`.
_WORD_BEFORE_DICTIONARY_KEY = re.compile(
    r"(?<![a-z])(?:full|prompt|input|output|label|answer|response|text|messages|image|video|audio|metadata"
    r"|fn|reward|tool|metric|sort|primary|missing|unexpected|unknown)[_ -]\Z",
    re.IGNORECASE,
)
# This many characters are enough to hold the longest of those words.
_CHARACTERS_BEFORE_A_KEY = 20
_WORD_IN_FIELD_NAME = re.compile(r"[a-z]{0,20}\d{0,4}[a-z]{0,4}|[A-Z]{1,20}")


def without_known_keys(text: str) -> str:
    """Mask the keys that have a known format, such as `hf_…` or `sk-…`, and leave other text unchanged."""
    return _KNOWN_KEY.sub(_mask_known_key, text)


def without_credentials(line: str) -> str:
    """Mask the known keys in a console line, and every value whose label names a secret."""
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
    """Return whether a setting's name, such as `hub_token`, ends in a word for a secret."""
    return bool(_ENDS_LIKE_A_CREDENTIAL.search(name))


@lru_cache(maxsize=4096)
def names_a_secret_number(name: str) -> bool:
    """Return whether a numeric setting with this name may be a secret, such as `db.password` or `pin`."""
    if _SECRET_NUMBER_NAME.search(name):
        return True
    return without_known_keys(name) != name  # The name itself may hold a key.


def _mask_known_key(match: re.Match[str]) -> str:
    """Return a match of `_KNOWN_KEY` with its secret masked, and the text around the secret kept."""
    secret_group = match.lastindex  # Each format has one group, and only one format has matched.
    assert secret_group is not None
    if _looks_like_an_identifier(match[secret_group]):
        return match[0]
    before = match.string[match.start() : match.start(secret_group)]
    after = match.string[match.end(secret_group) : match.end()]
    return before + MASK + after


def _looks_like_an_identifier(text: str) -> bool:
    """Return whether text in a key's format is more likely a name, such as `sk-learn-extensions-pack`."""
    if any(character.isdigit() for character in text):
        return False
    return len(text) < _SHORTEST_KEY_WITHOUT_DIGITS or bool(_PLAIN_WORDS.fullmatch(text))


def _mask_random_words_after_names(line: str) -> str:
    """Mask each random-looking word that begins soon after a name such as `token`."""
    names = list(_SOON_AFTER_A_NAME.finditer(line))
    if not names:
        return line
    window_starts = [name.start(1) for name in names]
    window_ends = [name.end(1) for name in names]

    def mask_if_in_a_window(word: re.Match[str]) -> str:
        last_window = bisect_right(window_starts, word.start()) - 1
        if last_window >= 0 and word.start() < window_ends[last_window]:
            return MASK
        return word[0]

    return _RANDOM_WORD.sub(mask_if_in_a_window, line)


def _mask_setting(match: re.Match[str]) -> str:
    """Return a matched label and value with the value masked, unless the value is clearly harmless."""
    if _is_harmless(match):
        return match[0]
    first_character = match["value"][0]
    quote = first_character if first_character in "\"'" else ""
    return f"{match['label']}{quote}{MASK}{quote}"


def _is_harmless(match: re.Match[str]) -> bool:
    """Return whether the value in a matched `label=value` is clearly not a secret."""
    if "pass" in match["label"].lower():
        return False  # A password can be anything, even `1234` or `none`.
    return bool(_HARMLESS_VALUE.fullmatch(match["value"])) or _is_dictionary_key(match)


def _is_dictionary_key(match: re.Match[str]) -> bool:
    """Return whether a matched `key=value` names a field of the data, as in `prompt_key=question`.

    The word before `key` must be a known one, and the value must be made of ordinary words.
    """
    if not match["label"].lower().startswith("key"):
        return False
    before = match.string[max(0, match.start() - _CHARACTERS_BEFORE_A_KEY) : match.start()]
    if not _WORD_BEFORE_DICTIONARY_KEY.search(before):
        return False
    value_words = re.findall(r"[A-Za-z0-9]+", match["value"])
    return all(_WORD_IN_FIELD_NAME.fullmatch(word) for word in value_words)
