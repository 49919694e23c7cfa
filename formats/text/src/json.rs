//! Works on JSON as text, without parsing it.

/// Finds where JSON values end in text that may be cut off, invalid or mixed with other lines,
/// where `serde_json` would stop at the first error. It validates nothing.
#[derive(Default)]
pub struct JsonScanner {
    /// How many objects and lists are open.
    pub depth: usize,
    in_string: bool,
    escaped: bool,
}

impl JsonScanner {
    /// Takes the next byte, and returns whether a string is open after it.
    #[inline]
    pub fn push(&mut self, byte: u8) -> bool {
        match byte {
            _ if self.escaped => self.escaped = false,
            b'"' => self.in_string = !self.in_string,
            _ if self.in_string => self.escaped = byte == b'\\',
            b'{' | b'[' => self.depth += 1,
            b'}' | b']' => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
        self.in_string
    }

    /// Whether a string is open.
    pub fn in_string(&self) -> bool {
        self.in_string
    }

    /// Abandons any open string, as at the end of a line.
    pub fn end_string(&mut self) {
        (self.in_string, self.escaped) = (false, false);
    }
}

/// Escapes the characters that JSON allows in a string, but YAML refuses and some terminals obey.
pub fn escape_unprintable(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len() + 1);
    for c in json.chars() {
        match matches!(c, '\u{7f}'..='\u{9f}' | '\u{fffe}' | '\u{ffff}') {
            true => escaped += &format!("\\u{:04x}", u32::from(c)),
            false => escaped.push(c),
        }
    }
    escaped
}
