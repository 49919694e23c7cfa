//! Recognises the text that terminals, shells, logs and kubectl put around records. Every pattern
//! matches at the start of a line, where no record that kubectl prints has such text.

use std::sync::LazyLock;

use regex::bytes::{Regex, regex};

/// A line that is not part of a record.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Noise {
    Harmless,
    /// The line contains an object, which may have been an event.
    QuotesObject,
    /// kubectl failed, and so missed what happened next.
    CommandFailed,
}

/// Bounds each search, so that a line of very many prefixes does not cost quadratic time.
const MAX_PREFIX_BYTES: usize = 512;

const PREFIX: &str = r"
    \xEF\xBB\xBF | \x1A | \r | \^C        # where files were joined, and Ctrl-C
  | \[pod/\S+\]\x20                       # kubectl logs --prefix
  | [\w.-]+\x20+\|\x20                    # docker compose
  | ([^\t\n]+\t[^\t\n]+\t(\xEF\xBB\xBF)?)?  # the job and step of gh run view --log
    \[? ( (\d{4}[-/]\d\d[-/]\d\d[T\x20] | [A-Z][a-z]{2}\x20+\d\d?\x20)?
          \d\d?:\d\d:\d\d([.,]\d+)? (Z | \x20?[+-]\d\d:?\d\d | \x20UTC)?
        | \d{10}(\.\d+)? ) \]? :?
    (\x20( [0-9a-f]{2}[OE] | std(out|err)\x20F | \S+\x20\S+\[\d+\]: ))?  # GitLab, CRI, journald
    ([\x20\t+] | (?mR:$))";

const PROMPT: &str = r"
    (\(\S+\)\x20)?
    ( [^\s:]*\$ | [%>] | \++ | \xE2\x9D\xAF | [~/]\S*\x20?[$\#%]
    | \[?[\w.-]+@[\w.-]+[^$\#%\n]*[$\#%] | PS\x20[^>\n]*> )
    (\x20 | (?mR:$))";

const HARMLESS: &str = r"
    \# | // | ``` | \[\d+\][+-]?\x20 | nohup:\x20 | Script\x20(started|done)
  | [Ww]arning:\x20 | note:\x20 | [IWE]\d{4}\x20\d\d: | No\x20resources\x20found
  | Recording\x20(namespace|all\x20namespaces)";

const ERROR: &str = r"
    error:\x20 | Error\x20from\x20server | Unable\x20to\x20connect\x20to\x20the\x20server
  | The\x20connection\x20to\x20the\x20server | curl:\x20\(\d+\) | F\d{4}\x20\d\d:
  | [WE]\d{4}\x20\d\d:.*(?i:\bwatch\b)";

fn at_start(pattern: &str) -> Regex {
    Regex::new(&format!("(?x-u)^({pattern})")).expect("the pattern is valid")
}

/// Whether `line` clearly belongs to a record. This spares most lines the regexes.
fn is_plain(line: &[u8]) -> bool {
    matches!(line.first(), Some(b' ' | b'{' | b'}' | b'"' | b'\n'))
}

/// The length of the line's prefixes, such as a timestamp. A prompt counts as one if a record
/// follows it, as happens when a watch runs in the background.
pub(super) fn prefix_length(line: &[u8]) -> usize {
    static PREFIXES: LazyLock<Regex> = LazyLock::new(|| at_start(PREFIX));
    static BEFORE_RECORD: LazyLock<Regex> = LazyLock::new(|| {
        let record = r"\{ | apiVersion: | object: | ---";
        at_start(&format!("({PROMPT})(?<record> {record} )"))
    });
    let length = |line: &[u8]| match PREFIXES.find(line) {
        Some(prefix) => Some(prefix.end()),
        None if !BEFORE_RECORD.is_match(line) => None,
        None => Some(BEFORE_RECORD.captures(line)?.name("record")?.start()),
    };
    let mut total = 0;
    while !is_plain(&line[total..])
        && let Some(more) = length(&line[total..line.len().min(total + MAX_PREFIX_BYTES)])
    {
        total += more;
    }
    total
}

pub(super) fn classify(line: &[u8]) -> Option<Noise> {
    static ERRORS: LazyLock<Regex> = LazyLock::new(|| at_start(ERROR));
    static OTHERS: LazyLock<Regex> = LazyLock::new(|| {
        let command = r"\x20* ([\w./=-]+(\s|$) | (?mR:$))";
        at_start(&format!("{HARMLESS} | {PROMPT} {command}"))
    });
    Some(match () {
        () if is_plain(line) => return None,
        () if ERRORS.is_match(line) => Noise::CommandFailed,
        () if !OTHERS.is_match(line) => return None,
        () if regex!(r#"(?-u)"(kind|object|entry)"\s*:"#).is_match(line) => Noise::QuotesObject,
        () => Noise::Harmless,
    })
}

/// Removes terminal colours and titles, and replaces the no-break spaces with which web pages
/// indent lines. Neither JSON nor YAML allows them there.
pub(super) fn remove_styling(text: &mut Vec<u8>) {
    if text.contains(&0x1b) {
        let sequence = regex!(r"(?x-u) \x1B ( \[[0-?]*[@-~] | \][^\x07\n]*\x07 )");
        *text = sequence.replace_all(text, b"").into_owned();
    }
    if text.contains(&0xa0) {
        let layout = regex!(r#"(?x-u)^ ([\x20-] | \xC2\xA0)* ("?[\w./-]+"?: (\x20 | \xC2\xA0)*)?"#);
        let end = layout.find(text).map_or(0, |layout| layout.end());
        let plain = String::from_utf8_lossy(&text[..end]).replace('\u{a0}', " ");
        text.splice(..end, plain.into_bytes());
    }
}
