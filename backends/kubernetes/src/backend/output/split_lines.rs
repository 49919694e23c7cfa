//! Notices a line that may have lost its start to a rotation.
//!
//! containerd holds a line back until it ends. At a rotation, it writes what it has of it to the old
//! file, mostly after a following kubelet has left that. The rest then looks like a whole line, such
//! as a benchmark's numbers without its name. Only its unusual shape can reveal that.

use std::collections::BTreeMap;

const PREFIX_BYTES: usize = 24;

/// The first three runs of digits, letters, blanks or other signs in a line.
type Shape = [Option<CharClass>; 3];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum CharClass {
    Digit,
    Letter,
    Blank,
    Other,
}

/// How many lines of an output begin with each shape.
#[derive(Default)]
pub(super) struct LineShapes {
    counts: BTreeMap<Shape, usize>,
    current: Vec<u8>,
}

impl LineShapes {
    pub(super) fn feed(&mut self, text: &[u8]) {
        for part in text.split_inclusive(|byte| *byte == b'\n') {
            let room = PREFIX_BYTES - self.current.len();
            self.current.extend(&part[..room.min(part.len())]);
            if part.ends_with(b"\n") {
                *self.counts.entry(shape(&self.current)).or_default() += 1;
                self.current.clear();
            }
        }
    }

    /// Whether one of the files' `first_lines` has a number, and begins like no other line. If no
    /// line at all begins like it, it was joined to its start.
    pub(super) fn suggests_split_line(mut self, first_lines: &[Vec<u8>]) -> bool {
        self.feed(b"\n");
        first_lines.iter().any(|line| {
            let alike = first_lines.iter().filter(|it| shape(it) == shape(line));
            let count = self.counts.get(&shape(line));
            count.is_some_and(|it| *it <= alike.count())
                && line.iter().any(u8::is_ascii_digit)
                && !line.first().is_some_and(u8::is_ascii_uppercase)
        })
    }
}

fn shape(line: &[u8]) -> Shape {
    let class = |byte: &u8| match byte {
        _ if byte.is_ascii_digit() => CharClass::Digit,
        _ if byte.is_ascii_alphabetic() => CharClass::Letter,
        _ if byte.is_ascii_whitespace() => CharClass::Blank,
        _ => CharClass::Other,
    };
    let prefix = &line[..line.len().min(PREFIX_BYTES)];
    let mut runs = prefix.chunk_by(|a, b| class(a) == class(b));
    [(); 3].map(|()| runs.next().map(|run| class(&run[0])))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_without_their_name_are_told_from_whole_lines() {
        let (before, rest) = ("test a ... bench: 5 ns\n17 requests\n", "bench: 7 ns\n");
        for (after, first_lines, is_suspect) in [
            (rest, &[rest][..], true),
            ("bench: 7 ns\nbench: 7 ns\n", &[rest, rest], true),
            ("test b ... bench: 7 ns\n", &[rest], false),
            ("18 requests\n", &["18 requests\n"], false),
            ("Total: 3\n", &["Total: 3\n"], false),
            ("-- done\n", &["-- done\n"], false),
        ] {
            let mut shapes = LineShapes::default();
            let text = format!("{before}{after}");
            text.as_bytes().chunks(5).for_each(|it| shapes.feed(it));
            let first_lines = Vec::from_iter(first_lines.iter().map(|it| it.as_bytes().to_vec()));
            assert_eq!(
                shapes.suggests_split_line(&first_lines),
                is_suspect,
                "{after}"
            );
        }
    }
}
