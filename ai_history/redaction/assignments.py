"""Values assigned to a secret name in env files, YAML, JSON, XML, code, options and headers."""

import re
from collections.abc import Iterator

from ai_history.redaction import names
from ai_history.redaction.margins import BLANK, LINE_BREAK, NEWLINE, QUOTE, REMOVED_LINES, SPACING
from ai_history.redaction.named_values import (
    MAX_INSPECTED_LENGTH,
    find_in_header,
    find_in_literal,
    get_kind,
    is_secret,
    skip_auth_scheme,
    weaken_category,
)
from ai_history.redaction.rule import (
    ALPHANUMERIC,
    Rule,
    Span,
    compile_regex,
    find_match_end,
    find_run_start,
    get_preceding_text,
)
from ai_history.redaction.values import has_digit, has_identifier_word, is_identifier, is_scrambled, looks_generated

_LONG_VALUE = r"(?:Bearer[ ]|Basic[ ])?[\w+/=.:|~%-]{16}"
_FENCE = r"(?:```\w{0,9})"
# The value is in a sibling field. Example: `name: API_KEY\n  value: `
_SIBLING_SEPARATOR = rf"""
    (?P<sibling>
        (?: </key> | {QUOTE}(?:[ ](?!value)[\w-]{{1,20}}="[^"]{{0,40}}"){{1,4}} | {QUOTE}?,? )
        {REMOVED_LINES}?{SPACING}
        (?: <string> | {QUOTE}?[vV]alue{QUOTE}?[ ]?[:=] )
        | \\{{0,7}}"[ ]\{{[^{{}}]{{0,600}}(?:\W|\\[nt])default[ ]{{1,20}}=    # Terraform variable
    )
"""
# Example: `: str = ` in `api_key: str = "..."`
_OPERATOR_SEPARATOR = rf"""
    (?: {QUOTE}[ ]?\]? | \*\* | \[\d{{0,3}}\] )? [ \t]{{0,40}}+
    (?: :[ ]?&?\w{{3,12}}[ ](?==) )?                          # type annotation
    (?P<operator> => | [:?]= | ={{1,3}} | :(?!:)(?:-(?=[^\s}}]{{1,64}}\}}))? ) (?:\*\*(?=[ ]))?
"""
# Example: ` >-\n  ` in `api_key: >-\n  value`
_OPTIONAL_CONTINUATION = rf"""
    [ \t]{{0,40}}+
    (?: (?P<block>[|>][+-]?|\()? {REMOVED_LINES}?{LINE_BREAK} (?>{BLANK}{{1,40}})
            (?(block) | (?={QUOTE}|(?-i:[a-z-]{{0,30}}[A-Z\d])[^\s:(=\\]{{0,64}}+(?:{NEWLINE}|\Z)))
        | (?![|>(]?[+-]?{NEWLINE})
          (?: !!str[ ] | (?:md5|sha\d{{0,3}}|Secret\w{{0,6}}|Some|String::from)\((?={QUOTE}) )?    # wrapper
    )
"""
# The value is a string literal in code. Example: `", ` in `setProperty("password", "...")`
_ARGUMENT_SEPARATOR = rf"""
    (?: (?P<comma> [\]"'`\\]{{0,9}}[ ]?, ) {SPACING} (?:with:[ ])?
        | (?P<call> \( ) {SPACING}
        | (?P<form_input> [\]"'`\\]{{1,9}}\)+ {SPACING} \.(?:fill|type|send_?keys|setValue|val|arg)\( )
        | (?P<fallback> (?:{QUOTE}[)\]])?[ ](?:\|\||\?\?|or) | {QUOTE}\)[ ]\{{ ) [ ]?
    )
    (?=[bru]?{QUOTE})
"""
# The value only follows the name. Example: ` is ` in `the token is ...`
_ADJACENT_SEPARATOR = rf"""
    (?P<prose> (?:`|\*\*)? (?:[ ]for(?:[ ][\w@.-]{{1,30}}){{1,4}}?)? [ ](?:is|was|to):?[ ] )
    | (?P<cell>                                                          # next cell, element or unquoted list item
        (?:`|\*\*)? [ ]{{1,40}}\|[ ]{{1,40}} | </(?:td|th|arg|string|value)>{SPACING}<(?:td|arg|string|value)>
        | (?(option),[ ]?|(?!))
    )
    | (?:[ ]is)?:(?=\s|{NEWLINE})                                        # next paragraph or code block
      (?:(?:{NEWLINE}[ ]{_FENCE}?)?{REMOVED_LINES})? (?:{_FENCE}?{SPACING}){{2}}
      (?=[\w+/=-]{{20,200}}+(?:\s|\\+[nr]|\Z))
    | (?P<list_item> {QUOTE}?{LINE_BREAK}[ ]{{0,40}}+(?:-[ ])?(?<=-[ ]) )  # next YAML list item
    | [ \t]{{1,20}}+                                                     # next word
"""
# Matches up to the start of the value. The lookaheads reject most code before the handler runs.
# Example: `password = "` in `db_password = "hunter2"`
_ASSIGNMENT = rf"""(?x:
    (?=(?P<generic> (?<![\w.-])(?<!\w[ ]) (?:key|token)s?(?![\w-]) )?)    # a name that needs a long value
    (?P<option>(?<=-))?
    (?P<name>[\w-]{{2,48}}+)
    (?: (?:{_SIBLING_SEPARATOR}|{_OPERATOR_SEPARATOR}) {_OPTIONAL_CONTINUATION}
        | {_ARGUMENT_SEPARATOR} | (?P<tag>>) | {_ADJACENT_SEPARATOR}
    )
    (?: [bru]? (?P<quote> \\{{0,7}}(?:"{{3}}|["'`]) | \*\*(?!\*) ) )?
    (?(generic)(?={_LONG_VALUE}))
    (?: (?=[^A-Z\s"']{{0,16}}+[A-Z]) (?=(?P<word>[^\s"'`\\]{{10,64}}+(?![^\s"'`\\])))    # may be a scrambled password
        | (?(quote)
            (?=[^\s"'),][^"']{{3}})
            | (?! [\w.]{{1,40}}[(\[] | (?!basic|token|bot|ssws)[a-z_]{{1,5}}[\s,;)] )    # not a call or a short word
              (?=[^\s{{(\["'](?:\S{{3}}|ot[ ]))
        )
    )
)"""
_UNQUOTED_VALUE = r"""(?>(?:[^\s"'`\\<]++|\\(?![nrt\\"\s]))*)"""
_UNQUOTED_PASSPHRASE = rf"[A-Za-z]+(?: [A-Za-z0-9]+){{1,7}}(?={NEWLINE}|\Z)"
_FUNCTION_WORD = r"(?i)\b(?:a|an|the|is|are|if|or|and|for|to|of|in|with|from|as|be|not|must)\b"
_NEXT_PARAMETER = r"[&;,][\w .-]{1,40}=|&&|&amp;|,[\w-]+:"
_EXPRESSION = r"(?:[&*!@$:]|\.\.\.)?[A-Za-z_][\w$]*(?:(?:\??\.|->|::)[\w$]+)*(?P<call>[(\[].*)?[!?]?"
_KEY_TYPE_NAME = "(?:Private|Public|Secret|Signing)Key"
_NUMBERED_IDENTIFIER = r"(?i)(?:pass[a-z]*|pwd?|key|token|secret|arg|[a-z])_?\d|[a-z]*(?:int|utf|base)\d+\w*"
# The unclosed call before a name. Example: `config.set("database", "`
_SETTER_CALL = r"""(?xi)
    (?: set|put|add|append|define|env|option|property|param|header|fill|type|config|getstring|write )\w{0,20}
    (?<!error)(?<!argument)(?<!add_option)
    [ ]?\( [^()]{0,80} \Z
"""
_EMPHATIC_PASSWORD = r"(?i:(?:my)?(?:super|top|very|strong)[a-z_]+)|My[A-Za-z]+"
_UPPERCASE_KEY_PASSWORD = rf"{_EMPHATIC_PASSWORD}|my[a-z_]+|[A-Z][A-Za-z]+(?:Pass|Password|Secret)"
_DIRECTIVE_NAMES = ("rootpw", "bindpw", "auth_pass")


def _find_assigned_values(match: re.Match[str]) -> Iterator[Span]:
    """Yield the value after `match`, and the old value if `match` skipped the removed lines of a diff."""
    if "+" in match[0] and (removed := compile_regex(REMOVED_LINES).search(match.string, *match.span())):
        old_match = match.re.match(match.string, match.start(), removed.end())
        yield from _find_value(old_match) if old_match else ()
    yield from _find_value(match)


def _find_value(match: re.Match[str]) -> Iterator[Span]:
    text, start = match.string, match.end()
    name_start = find_run_start(text, match.start(), ALPHANUMERIC + "_-.", 48)
    name, prefix = text[name_start : match.end("name")], get_preceding_text(text, name_start, 100)
    category = names.classify_name(name)
    if category in names.AMBIGUOUS:
        if not compile_regex(_LONG_VALUE).match(text, start):
            return
        if prefix.endswith(("?", "&")) and match["operator"]:  # a key in a URL is rarely just a hash
            category = names.MAYBE_TOKEN
        elif prefix.endswith(" ") and name.isalpha():  # "API key"
            category = names.classify_name(prefix[-12:] + name) or category
    if not category or (prefix.endswith(":") and text[match.end("name") : start] == ":") or prefix.endswith("::"):
        return  # part of an ARN or of a qualified name
    if match["comma"] and compile_regex(r"""[^"'\n]{0,200}+["'] ?(?::|=>)""").match(text, start):
        return  # the next key of an object
    if not _is_assignment(match, name, prefix):
        if match["comma"] and compile_regex(NEWLINE).search(match[0]):
            return  # a list with one name per line
        category = _weaken_for_syntax(match, category)
    if match["quote"]:
        yield from find_in_literal(name, category, text, start, _build_content_pattern(match["quote"]))
    elif category in names.HEADERS:
        yield from find_in_header(category, text, start)
    else:
        yield from _find_unquoted_value(match, name, category, prefix)


def _weaken_for_syntax(match: re.Match[str], category: str) -> str:
    """Return the category to apply to a value that is only adjacent to its name."""
    if category == names.SECRET and (match["cell"] or match["prose"] in (" is ", " is: ")):
        return names.MAYBE_PASSWORD
    category = weaken_category(category)
    if category == names.MAYBE_PASSWORD and not (match["comma"] or match["call"] or match["cell"]):
        return names.MAYBE_TOKEN  # the prose rules handle passwords in sentences
    return category


def _is_assignment(match: re.Match[str], name: str, prefix: str) -> bool:
    """Return whether the syntax of `match` binds the value to `name`."""
    if match["operator"] or match["sibling"] or match["fallback"] or match["form_input"]:
        return True
    if match["tag"]:
        return prefix.endswith("<") and match.string.find("</", match.end(), match.end() + MAX_INSPECTED_LENGTH) >= 0
    if match["call"]:
        is_builder_method = name.endswith(".password")
        return is_builder_method or name.rpartition(".")[2].lower().startswith(("set", "with"))
    if match["comma"]:
        return _is_key_argument(match, name, prefix)
    if match["prose"] or match["cell"]:
        return False
    if name.startswith("-"):
        if match["list_item"]:
            return prefix.rstrip("\"'\\").endswith("- ")
        return not compile_regex(r"(?:[A-Z]+|and|options?|flag|argument|instead)[].,]?(?!\S)").match(
            match.string, match.end()
        )
    if match["list_item"]:
        return False
    if match["quote"] and (name.isupper() or name.endswith("Password")):  # C macro or Gradle setting
        return True
    return name in _DIRECTIVE_NAMES or (
        name.isupper() and prefix.endswith(("ENV ", "setenv ", "setx ", "-x ", "-gx ", "-Ux "))
    )


def _is_key_argument(match: re.Match[str], name: str, prefix: str) -> bool:
    """Distinguish `set("password", "value")` from a list of field names."""
    if compile_regex(r"-\w\W").match(match.string, match.end()):  # short alias of an option
        return False
    if name.startswith("-"):
        return True
    if match["comma"] == ",":  # a variable, or a constant that holds the key
        return False
    opening = prefix.rstrip("\"'`\\").rstrip()
    if opening.endswith("#") or (compile_regex(r"\w ?\(\Z").search(opening[-3:]) and (name.isupper() or "-" in name)):
        return True
    last_argument = compile_regex(r"""[^"'\n]{1,200}["']\s{0,40}\)""").match(match.string, match.end())
    return bool(
        last_argument and not has_identifier_word(last_argument[0]) and compile_regex(_SETTER_CALL).search(prefix)
    )


def _build_content_pattern(quote: str) -> str:
    if len(quote) > 1:
        return rf"(?>(?:(?!{re.escape(quote)})[^\n])*)"
    return rf"(?>(?:[^{quote}\\\n]++|\\.)*)"


def _find_unquoted_value(match: re.Match[str], name: str, category: str, prefix: str) -> Iterator[Span]:
    text = match.string
    start = skip_auth_scheme(text, match.end())
    if match["word"] and category in (names.PASSWORD, names.SECRET) and _is_punctuated_password(match["word"]):
        yield *match.span("word"), category
        return
    if category == names.PASSWORD and match["operator"] and _is_config_key(name, prefix):
        end = find_match_end(_UNQUOTED_PASSPHRASE, text, start, MAX_INSPECTED_LENGTH)
        if not compile_regex(_FUNCTION_WORD).search(text, start, end) and is_secret(name, category, text[start:end]):
            yield start, end, category
            return
    token = text[start : find_match_end(_UNQUOTED_VALUE, text, start, MAX_INSPECTED_LENGTH)]
    is_unspaced = match["operator"] == "=" and match.end("name") + 1 == start
    is_parameter = is_unspaced and prefix.endswith(("?", "&", ";"))
    is_variable = is_unspaced and name.isupper() and not is_parameter
    value = token if is_variable else compile_regex(_NEXT_PARAMETER).split(token, 1)[0]
    value = value.removesuffix("&&").rstrip(",;.:)]}")
    end = start + len(value)
    if is_variable or is_parameter or name.startswith("-") or match["tag"] or match["cell"]:
        is_code = value.startswith(("self.", "args.", "process.", "os."))
    else:
        is_code = _is_code(name, category, value, text[match.end("name") : start], text[end : end + 24])
    if not is_code and is_secret(name, category, value):
        is_truncated = len(token) == MAX_INSPECTED_LENGTH and len(value) > MAX_INSPECTED_LENGTH - 3
        yield start, find_match_end(_UNQUOTED_VALUE, text, start) if is_truncated else end, get_kind(category)


def _is_config_key(name: str, prefix: str) -> bool:
    """Return whether `name` is the first word of its line, ignoring a margin."""
    return not name.istitle() and bool(compile_regex(r"(?:\A|\n|\\n)[^A-Za-z\n#*/]*\Z").search(prefix))


def _is_punctuated_password(word: str) -> bool:
    """Return whether `word` is one scrambled password, not a value followed by a delimiter or the next setting."""
    return is_scrambled(word) and not compile_regex(r"[\w+/=-]{8,}(?:[,;.)}\]]+$|[&;,]\w{3,}=|</)").match(word)


def _is_code(name: str, category: str, value: str, separator: str, following: str) -> bool:
    """Return whether an unquoted `value` is an expression, a type, a numeric constant or a word of a sentence."""
    ends_string = separator != ":" and compile_regex(r"""\\*["'](?![\w ])""").match(following)
    ends_line = bool(ends_string or compile_regex(rf"[ \t]*(?:{NEWLINE}|\Z| #)").match(following))
    expression = compile_regex(_EXPRESSION).fullmatch(value)
    if not expression:
        if compile_regex(r"-\d+|0x\w{1,12}|\d{1,5}").fullmatch(value):
            return not (category == names.PASSWORD and ends_line and value.isdigit() and "=" not in separator)
        return not (has_digit(value) or compile_regex(r"[A-Za-z][\w@#$%^&*!+/=-]+").fullmatch(value))
    is_key_type = bool(compile_regex(_KEY_TYPE_NAME).search(value))
    if len(value) >= 16 and not expression["call"] and not is_key_type and looks_generated(value):
        return False
    if expression["call"] or compile_regex(r"\.|->|::|^[&*!@$:_]").search(value) or name.startswith(("self.", "this.")):
        is_yaml_scalar = (
            name.isupper() and separator == ": " and ends_line and compile_regex(r"[a-z]+\.[a-z]+").fullmatch(value)
        )
        return not is_yaml_scalar or has_identifier_word(value)
    if has_digit(value):
        return is_key_type or bool(compile_regex(_NUMBERED_IDENTIFIER).fullmatch(value))
    if ends_line and compile_regex(r"(?!.*pass|pw|secret|token|key)[a-z]+").fullmatch(value):
        return False
    if category not in names.FREE_FORM:
        return not (name.isupper() and ends_line) or has_identifier_word(value)
    return not _is_word_password(name, value, following, ends_line)


def _is_word_password(name: str, value: str, following: str, ends_line: bool) -> bool:
    """Return whether a `value` with the syntax of an identifier, such as `SunnyMeadow`, is a password."""
    if is_identifier(value):
        # `DB_PASSWORD: MySecretPass` is YAML; `DB_PASSWORD: SecretStr` is a type annotation.
        return ends_line and bool(
            compile_regex(_UPPERCASE_KEY_PASSWORD if name.isupper() else _EMPHATIC_PASSWORD).fullmatch(value)
        )
    if ends_line or compile_regex(r" [\w.]+=(?!=)").match(following):  # the second form is a libpq connection string
        return True
    return bool(compile_regex(r"(?:[A-Z][a-z]+){2,}!?").fullmatch(value)) and not compile_regex(r" ?[=|<:]|\)").match(
        following
    )


# Keywords that are common in code trigger only with a character that an assignment requires.
_NAME_TERMINATORS = ("=", " =", ":", " :", '"', "'", "\\", "`", "*", ">", "  ", "\t")
_TRIGGERS = (
    *("passw", "passphrase", "passcode", "pwd", "secret", "credential", "authorization", "cookie"),
    *(word + terminator for word in ("key", "token", "pass", "auth") for terminator in _NAME_TERMINATORS),
    *(word + terminator for word in ("pw", "_pat", "keys") for terminator in ("=", ":", '":')),
    *("apikey", "api_key", "api-key", "_key ", "-key ", "key is ", "_key_", "key-data", "token ", "token_", "-pass "),
    *(word + line_end for word in ("key", "token", "_pass", "-pass") for line_end in ("\r", "\n", "</")),
    *("_pass ", 'token("', 'key("', "key |", "storepass", "keypass", "psk=", "_salt", "requirepass", "masterauth"),
    *("rootpw", "bindpw", "pw =", "_pw'", '_pw"'),
)

RULES = (Rule(_TRIGGERS, _ASSIGNMENT, _find_assigned_values, ignore_case=True, cost=14),)
