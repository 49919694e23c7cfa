//! Patterns of metrics' names.

use wildmatch::WildMatchPattern;

/// Whether `name` fits `pattern`, in which `*` stands for any text and all else for itself.
pub fn glob_matches(pattern: &str, name: &str) -> bool {
    // Names hold `?` as text, so that wildcard is given to a noncharacter.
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
