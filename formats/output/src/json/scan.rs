//! Finds the last JSON object in a stream of other text. A list of objects that starts a line
//! counts as one object.
//!
//! Only brackets and strings are tracked, and only the last object is parsed. If that is broken,
//! the result is an error, never an earlier object.

use benchfold_text::JsonScanner;

use crate::NoResult;

const MAX_MIB: usize = 4;
const MAX_BYTES: usize = MAX_MIB << 20;
const MAX_DEPTH: usize = 100;
const CUT_OFF: &str = "is cut off";

#[derive(Default)]
pub(crate) struct ObjectScanner {
    state: State,
    /// Used only to skip strings: it cannot tell mismatched brackets, so `brackets` tracks those.
    strings: JsonScanner,
    /// The object being read.
    open: Candidate,
    /// A `[` that began its line. If a `{` follows, the whole list is the candidate.
    list: Option<Candidate>,
    /// The unclosed brackets of `open`.
    brackets: Vec<u8>,
    /// How many brackets are open in the whole output, its plain text included.
    depth: usize,
    /// The error completes the message "the last JSON object of the output …".
    last: Option<Result<Candidate, String>>,
    /// The previous two bytes, oldest first, ignoring white space and the contents of strings.
    recent: [u8; 2],
    line: Line,
    /// Whether an earlier object was left open. A later one may then be just a piece of it.
    unclosed: bool,
    /// How many complete objects have been seen.
    pub(super) count: usize,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Text,
    /// After a `{`, until the next byte shows whether it opens an object or is plain text.
    Brace,
    Object,
}

/// What the current line holds so far.
#[derive(Clone, Copy, Default, PartialEq)]
enum Line {
    #[default]
    Empty,
    Indent,
    Text,
}

#[derive(Default)]
struct Candidate {
    bytes: Vec<u8>,
    /// What came before it on its first line.
    line: Line,
    has_colon: bool,
    /// Whether it comes after `":`, `[` or `,`, as a value inside larger JSON does.
    follows_opener: bool,
    /// Whether `,`, `}` or `]` comes right after it. `None` until something does.
    precedes_closer: Option<bool>,
    /// Whether a bracket that was never opened closes right after it, so the real start is lost.
    lacks_opener: bool,
    /// How many lines have begun since it ended.
    later_lines: usize,
    /// The bracket depth on the first of those lines. Once negative, it stays so.
    later_brackets: isize,
}

impl ObjectScanner {
    pub(super) fn feed(&mut self, text: &[u8]) {
        text.iter().for_each(|byte| self.step(*byte));
    }

    fn step(&mut self, byte: u8) {
        if self.state != State::Text && self.open.bytes.len() <= MAX_BYTES {
            self.open.bytes.push(byte);
        }
        match byte {
            b'\n' | b'\r' => {
                self.line = Line::Empty;
                // JSON strings cannot span lines, so an unclosed quote affects only its own line.
                self.strings.end_string();
            }
            _ if self.strings.in_string() => _ = self.strings.push(byte),
            b' ' | b'\t' if self.line == Line::Text => {}
            b' ' | b'\t' => self.line = Line::Indent,
            _ => {
                self.token(byte);
                self.recent = [self.recent[1], byte];
                self.line = Line::Text;
            }
        }
    }

    fn token(&mut self, byte: u8) {
        if let Some(Ok(last)) = &mut self.last {
            last.lacks_opener |=
                self.depth == 0 && last.precedes_closer.is_none() && matches!(byte, b'}' | b']');
            last.precedes_closer
                .get_or_insert(matches!(byte, b',' | b'}' | b']'));
            last.later_lines += usize::from(self.line != Line::Text);
            if last.later_lines == 1 && last.later_brackets >= 0 {
                last.later_brackets += isize::from(matches!(byte, b'{' | b'['));
                last.later_brackets -= isize::from(matches!(byte, b'}' | b']'));
            }
        }
        self.depth += usize::from(matches!(byte, b'{' | b'['));
        self.depth -= usize::from(matches!(byte, b'}' | b']') && self.depth > 0);
        match (self.state, byte) {
            (State::Text | State::Brace, b'{') => self.begin(),
            (State::Brace | State::Object, b'"') => {
                self.state = State::Object;
                self.strings.push(byte);
            }
            (State::Brace | State::Object, b'}' | b']') => self.close(byte),
            (State::Text | State::Brace, _) => {
                self.state = State::Text;
                self.list = (byte == b'[' && self.line != Line::Text).then(|| self.candidate(b"["));
            }
            (_, b'{') if !self.expects_value() => {
                self.abandon(CUT_OFF);
                self.begin();
            }
            (_, b'{' | b'[') if self.brackets.len() == MAX_DEPTH => {
                self.abandon(&format!("is nested more than {MAX_DEPTH} deep"))
            }
            (_, b'{' | b'[') => self.brackets.push(byte),
            (_, b':') => self.open.has_colon |= self.recent[1] == b'"',
            _ => {}
        }
    }

    /// Whether an object that started now would be nested in the current object or list.
    pub(super) fn awaits_value(&self) -> bool {
        let in_object = self.state == State::Object && !self.strings.in_string();
        self.list.is_some() || in_object && self.expects_value()
    }

    fn expects_value(&self) -> bool {
        match self.brackets.last() {
            Some(b'[') => matches!(self.recent[1], b'[' | b','),
            _ => self.recent == *b"\":",
        }
    }

    fn begin(&mut self) {
        self.state = State::Brace;
        self.open = self.list.take().unwrap_or_else(|| self.candidate(b""));
        self.open.bytes.push(b'{');
        self.brackets.clone_from(&self.open.bytes);
    }

    fn candidate(&self, start: &[u8]) -> Candidate {
        Candidate {
            bytes: start.to_vec(),
            line: self.line,
            follows_opener: matches!(self.recent, [b'"', b':'] | [_, b'[' | b',']),
            ..Candidate::default()
        }
    }

    fn close(&mut self, bracket: u8) {
        let opener = if bracket == b'}' { b'{' } else { b'[' };
        if self.brackets.pop() != Some(opener) {
            self.abandon("is broken: its brackets do not match");
        } else if self.brackets.is_empty() {
            self.state = State::Text;
            if self.open.is_meant_as_json() {
                self.last = Some(Ok(std::mem::take(&mut self.open)));
                self.count += 1;
            }
        }
    }

    fn abandon(&mut self, error: &str) {
        self.state = State::Text;
        if self.open.is_meant_as_json() {
            self.unclosed = true;
            self.last = Some(Err(error.to_owned()));
        }
    }

    /// Ends the stream. Returns whether it held any object, even a broken one.
    pub(super) fn end(&mut self) -> bool {
        // Output that stops inside the first key has no colon yet, but is still cut-off JSON.
        self.open.has_colon |= self.strings.in_string();
        if self.state != State::Text {
            self.abandon(CUT_OFF);
        }
        self.last.is_some()
    }

    /// The last object, unless it is incomplete or may be nested in a larger one. Call `end` first.
    pub(super) fn take(self, whole: bool) -> Result<Vec<u8>, NoResult> {
        let rotated = |found| Err(NoResult::rotated(found));
        let error = match self.last {
            None | Some(Err(_)) if !whole => {
                return rotated("the rest does not end in an entire JSON object");
            }
            None => return Err(NoResult::not_found(r#"a JSON object, such as {"qps": 12}"#)),
            Some(Err(ref error)) => error,
            Some(Ok(last)) if !whole && last.may_be_inner() || last.lacks_opener => {
                return rotated("the last JSON object may be a part of a larger one");
            }
            Some(Ok(last)) if self.unclosed && last.may_be_inner() => {
                "is cut off, or broken by other text"
            }
            Some(Ok(last)) if last.follows_opener && last.precedes_closer == Some(true) => {
                "is part of a list or of a broken object; print one object with all the results, \
                 or start the list on a line of its own"
            }
            Some(Ok(last)) if last.has_line_prefixes() => {
                "is part of a larger one, with other text before each line"
            }
            Some(Ok(last)) if last.bytes.len() > MAX_BYTES => {
                &format!("is larger than {MAX_MIB} MiB")
            }
            Some(Ok(last)) => return Ok(last.bytes),
        };
        let cause = format!("the last JSON object of the output {error}");
        Err(NoResult::new(cause))
    }
}

impl Candidate {
    /// In the middle of a line, `{}` and `{"a", "b"}` are taken for plain text.
    fn is_meant_as_json(&self) -> bool {
        self.has_colon || self.line != Line::Text
    }

    /// Whether it looks like one line of pretty-printed JSON under unknown line prefixes: text
    /// comes before it, and the next line closes a bracket that was opened earlier.
    fn has_line_prefixes(&self) -> bool {
        self.line == Line::Text && self.precedes_closer == Some(false) && self.later_brackets < 0
    }

    fn may_be_inner(&self) -> bool {
        self.follows_opener || self.precedes_closer == Some(true) || self.line == Line::Indent
    }
}
