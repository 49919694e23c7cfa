//! Finds the last JSON object in a stream of other text. A list of objects counts as one, if it
//! starts a line.
//!
//! Only brackets and strings are followed here. Whether the object is valid is asked once, of the
//! last one, so a broken object hides the earlier ones just as a good one does.

use benchfold_text::JsonScanner;

use crate::NoResult;

const MAX_MIB: usize = 4;
const MAX_BYTES: usize = MAX_MIB << 20;
const MAX_DEPTH: usize = 100;

#[derive(Default)]
pub(crate) struct ObjectScanner {
    state: State,
    /// Sees only strings, since `brackets` must also tell whether the brackets match.
    strings: JsonScanner,
    /// The object being read.
    open: Candidate,
    /// The list that the last `[` began, if that was first on its line.
    list: Option<Candidate>,
    /// The unclosed brackets of `open`.
    brackets: Vec<u8>,
    last: Option<Result<Candidate, ScanError>>,
    /// The last two bytes that were neither white space nor inside a string; the latest is second.
    recent: [u8; 2],
    line: Line,
    /// Whether an object was left unclosed, so that what follows may be a part of it.
    unclosed: bool,
    /// How many entire objects there were.
    pub(super) count: usize,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Text,
    /// After a `{` that may be a stray one.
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
    /// What its line held before it.
    line: Line,
    has_colon: bool,
    /// Whether what comes before it, and after it, is what comes round a value in JSON.
    follows_opener: bool,
    precedes_closer: Option<bool>,
    /// Whether nothing at all comes before it.
    is_first: bool,
    /// Whether it is first, and yet a closing bracket follows: the output has lost its start.
    lacks_opener: bool,
    /// The lines that have begun since its end, and the brackets open on the first of them.
    later_lines: usize,
    later_brackets: isize,
}

enum ScanError {
    CutOff,
    Mismatched,
    TooDeep,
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
                // No JSON string spans lines, so a quote that is never closed hides only its own.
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
                last.is_first && last.precedes_closer.is_none() && matches!(byte, b'}' | b']');
            last.precedes_closer
                .get_or_insert(matches!(byte, b',' | b'}' | b']'));
            last.later_lines += usize::from(self.line != Line::Text);
            if last.later_lines == 1 && last.later_brackets >= 0 {
                last.later_brackets += isize::from(matches!(byte, b'{' | b'['));
                last.later_brackets -= isize::from(matches!(byte, b'}' | b']'));
            }
        }
        match (self.state, byte) {
            (State::Text | State::Brace, b'{') => self.begin(),
            (State::Brace | State::Object, b'"') => {
                self.state = State::Object;
                self.strings.push(byte);
            }
            (State::Brace | State::Object, b'}' | b']') => self.close(byte),
            (State::Text | State::Brace, _) => {
                self.state = State::Text;
                self.list = (byte == b'[' && self.line != Line::Text).then(|| self.candidate(byte));
            }
            (_, b'{') if !self.expects_value() => {
                self.abandon(ScanError::CutOff);
                self.begin();
            }
            (_, b'{' | b'[') if self.brackets.len() == MAX_DEPTH => {
                self.abandon(ScanError::TooDeep)
            }
            (_, b'{' | b'[') => self.brackets.push(byte),
            (_, b':') => self.open.has_colon |= self.recent[1] == b'"',
            _ => {}
        }
    }

    /// Whether an object that came next would be a part of a larger one.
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
        self.open = match self.list.take() {
            Some(mut list) => {
                list.bytes.push(b'{');
                list
            }
            None => self.candidate(b'{'),
        };
        self.brackets.clone_from(&self.open.bytes);
    }

    fn candidate(&self, bracket: u8) -> Candidate {
        Candidate {
            bytes: vec![bracket],
            line: self.line,
            follows_opener: matches!(self.recent, [b'"', b':'] | [_, b'[' | b',']),
            is_first: self.recent == [0, 0],
            ..Candidate::default()
        }
    }

    fn close(&mut self, bracket: u8) {
        let opener = if bracket == b'}' { b'{' } else { b'[' };
        if self.brackets.pop() != Some(opener) {
            self.abandon(ScanError::Mismatched);
        } else if self.brackets.is_empty() {
            self.state = State::Text;
            if self.open.is_meant_as_json() {
                self.last = Some(Ok(std::mem::take(&mut self.open)));
                self.count += 1;
            }
        }
    }

    fn abandon(&mut self, error: ScanError) {
        self.state = State::Text;
        if self.open.is_meant_as_json() {
            self.unclosed = true;
            self.last = Some(Err(error));
        }
    }

    /// Ends the stream, and gives whether it had an object, even a broken one.
    pub(super) fn end(&mut self) -> bool {
        // The output may end within the first key, before any colon.
        self.open.has_colon |= self.strings.in_string();
        if self.state != State::Text {
            self.abandon(ScanError::CutOff);
        }
        self.last.is_some()
    }

    /// After the end, the bytes of the last object, if that is entire and no part of a larger one.
    pub(super) fn take(self, whole: bool) -> Result<Vec<u8>, NoResult> {
        let error = match self.last {
            None | Some(Err(_)) if !whole => {
                return Err(NoResult::rotated(
                    "the rest does not end in an entire JSON object",
                ));
            }
            None => {
                return Err(NoResult::new(
                    r#"looked for a JSON object, such as {"qps": 12}, and the output has none"#,
                ));
            }
            Some(Err(ScanError::CutOff)) => "is cut off".to_owned(),
            Some(Err(ScanError::Mismatched)) => "is broken: its brackets do not match".to_owned(),
            Some(Err(ScanError::TooDeep)) => format!("is nested more than {MAX_DEPTH} deep"),
            Some(Ok(last)) if !whole && last.may_be_inner() || last.lacks_opener => {
                return Err(NoResult::rotated(
                    "the last JSON object may be a part of a larger one",
                ));
            }
            Some(Ok(last)) if self.unclosed && last.may_be_inner() => {
                "is cut off, or broken by other text".to_owned()
            }
            Some(Ok(last)) if last.follows_opener && last.precedes_closer == Some(true) => {
                "is part of a list or of a broken object; print one object with all the results, or start the list on a line of its own"
                    .to_owned()
            }
            Some(Ok(last)) if last.has_line_prefixes() => {
                "is part of a larger one, with other text before each line".to_owned()
            }
            Some(Ok(last)) if last.bytes.len() > MAX_BYTES => {
                format!("is larger than {MAX_MIB} MiB")
            }
            Some(Ok(last)) => return Ok(last.bytes),
        };
        Err(NoResult::new(format!(
            "the last JSON object of the output {error}"
        )))
    }
}

impl Candidate {
    /// Within a line of text, `{}` and `{"a", "b"}` are only text.
    fn is_meant_as_json(&self) -> bool {
        self.has_colon || self.line != Line::Text
    }

    /// Whether text comes before it, and the next line closes a bracket that it did not open.
    fn has_line_prefixes(&self) -> bool {
        self.line == Line::Text && self.precedes_closer == Some(false) && self.later_brackets < 0
    }

    fn may_be_inner(&self) -> bool {
        self.follows_opener || self.precedes_closer == Some(true) || self.line == Line::Indent
    }
}
