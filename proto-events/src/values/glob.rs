//! Matches metrics' names against patterns with `*`.

use wildmatch::WildMatchPattern;

/// Whether `name` matches `pattern`, in which `*` matches any text and no other character is
/// special.
pub fn glob_matches(pattern: &str, name: &str) -> bool {
    // Names may contain `?`, so the one-character wildcard is set to a character that never occurs.
    WildMatchPattern::<'*', { char::MAX }>::new(pattern).matches(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_stands_for_any_text() {
        for (pattern, name, expected) in [
            ("*/p99", "GET/p99", true),
            ("a*b*c", "a-b-c", true),
            ("a*a", "a", false),
            ("a?[b]", "a?[b]", true),
            ("a?", "ab", false),
            ("*", "", true),
            ("rps", "GET/rps", false),
        ] {
            assert_eq!(glob_matches(pattern, name), expected, "{pattern} {name}");
        }
    }
}
