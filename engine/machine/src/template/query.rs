//! Substitutes values into a query, so that none can change its meaning.

use benchfold_events::ProviderApi;

use super::expression::{evaluate, split_at_end};
use super::{Meter, Variables, as_text};

const MAX_KIB: usize = 64;
const RAW_QUOTES: &str = r#"""""#;
const MAX_WORK: u64 = 50_000;

/// Inside quotes, a value is escaped. Outside, it may hold nothing that the language could read as
/// an operator or a bracket.
pub fn render_query(text: &str, names: &Variables, api: ProviderApi) -> Result<String, String> {
    let (mut query, mut rest) = (Lexer::new(api), text);
    let meter = Meter::new(MAX_WORK);
    while let Some((before, inside)) = rest.split_once("{{") {
        // As in `up{{{ label }}="a"}`, where the first brace is the query's own.
        let own_braces = inside.len() - inside.trim_start_matches('{').len();
        let (source, after) = split_at_end(&inside[own_braces..]).ok_or("`{{` is never closed")?;
        query.extend(before.chars().chain(inside[..own_braces].chars()));
        let value = as_text(&evaluate(source, names, &meter)?);
        let is_plain = |c: char| {
            c.is_alphanumeric()
                || matches!(c, '_' | '.' | ':' | '-')
                || c == '/' && api == ProviderApi::Datadog
        };
        let inner = source.strip_prefix(['\'', '"']);
        let inner = inner.and_then(|it| it.strip_suffix(['\'', '"']));
        let is_literal =
            inner.is_some_and(|it| !it.contains(['\'', '"'])) && !names.contains_key(source);
        match query.context {
            _ if value.chars().any(char::is_control) => {
                return Err(format!("the value of `{source}` holds a control character"));
            }
            Context::Quoted(quote) if quote != '`' => {
                let escape = query.escape;
                let escaped = |c| [(c == quote || c == escape).then_some(escape), Some(c)];
                query.extend(value.chars().flat_map(escaped).flatten());
            }
            _ if value.chars().all(is_plain) || is_literal => query.extend(value.chars()),
            _ => {
                return Err(format!(
                    "the value of `{source}` could change the query's meaning; put it between double quotes"
                ));
            }
        }
        if query.text.len() > MAX_KIB * 1024 {
            return Err(format!(
                "the query is longer than the limit of {MAX_KIB} KiB"
            ));
        }
        rest = after;
    }
    Ok(query.text + rest)
}

/// Builds a query, and tracks whether its end is in code, a string or a comment for its provider.
struct Lexer {
    text: String,
    context: Context,
    /// Where in `text` that context began.
    since: usize,
    quotes: &'static str,
    escape: char,
    has_raw_strings: bool,
    /// What begins each kind of comment, and what ends it.
    comments: &'static [(&'static str, &'static str)],
}

#[derive(Clone, Copy, PartialEq)]
enum Context {
    Code,
    Quoted(char),
    /// Between these quotes, just after the escape character.
    Escaped(char),
    /// In a comment or a raw string, where nothing can be escaped, until this text.
    Raw(&'static str),
}

impl Lexer {
    fn new(api: ProviderApi) -> Self {
        let (quotes, escape, comments): (_, _, &[_]) = match api {
            ProviderApi::Prometheus => ("\"'`", '\\', &[("#", "\n")]),
            ProviderApi::Dql => ("\"`", '\\', &[("//", "\n"), ("/*", "*/")]),
            ProviderApi::Dynatrace => ("\"", '~', &[]),
            ProviderApi::Elasticsearch => ("\"", '\\', &[]),
            // It has no way to escape a quote.
            ProviderApi::Datadog => ("", '\\', &[]),
        };
        Self {
            text: String::new(),
            context: Context::Code,
            since: 0,
            quotes,
            escape,
            has_raw_strings: api == ProviderApi::Dql,
            comments,
        }
    }

    fn extend(&mut self, characters: impl Iterator<Item = char>) {
        for c in characters {
            self.text.push(c);
            let so_far = &self.text[self.since..];
            let next = match self.context {
                Context::Code if self.has_raw_strings && self.text.ends_with(RAW_QUOTES) => {
                    Context::Raw(RAW_QUOTES)
                }
                Context::Code if self.quotes.contains(c) => Context::Quoted(c),
                Context::Code => (self.comments.iter())
                    .find(|(start, _)| so_far.ends_with(start))
                    .map_or(Context::Code, |(_, end)| Context::Raw(end)),
                Context::Quoted(quote) if c == self.escape && quote != '`' => {
                    Context::Escaped(quote)
                }
                Context::Quoted(quote) if c == quote => Context::Code,
                Context::Escaped(quote) => Context::Quoted(quote),
                Context::Raw(end) if so_far.ends_with(end) || (end, c) == ("\n", '\r') => {
                    Context::Code
                }
                same => same,
            };
            if next != self.context {
                (self.context, self.since) = (next, self.text.len());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_argument_stays_text() {
        let names = Variables::from([
            ("pod".to_owned(), r#"a"} or up{x="\~"#.into()),
            ("n".to_owned(), 5.into()),
        ]);
        let render = |text, api| render_query(text, &names, api);
        assert_eq!(
            render(r#"up{pod="{{ pod }}"}[{{ n }}m]"#, ProviderApi::Prometheus).unwrap(),
            r#"up{pod="a\"} or up{x=\"\\~"}[5m]"#
        );
        assert_eq!(
            render(r#"eq(pod,"{{ pod }}")"#, ProviderApi::Dynatrace).unwrap(),
            r#"eq(pod,"a~"} or up{x=~"\~~")"#
        );
        assert_eq!(
            render("avg:cpu{{{ n }}}", ProviderApi::Datadog).unwrap(),
            "avg:cpu{5}"
        );
        for text in [
            "up{{ pod }}",
            r#"up{a="b"} + {{ pod }}"#,
            "up{a=`{{ pod }}`}",
        ] {
            assert!(
                render(text, ProviderApi::Prometheus)
                    .unwrap_err()
                    .contains("could change"),
                "{text}"
            );
        }
    }

    #[test]
    fn only_what_the_provider_takes_for_a_quote_is_one() {
        use ProviderApi::*;
        let names = ["pod", "'a'é", "'a'"].map(|it| (it.to_owned(), r#"a" or b"#.into()));
        let names = Variables::from(names);
        for (api, text) in [
            (Prometheus, "# it's slow\nup + {{ pod }}"),
            (Prometheus, "# 5\" disks\rup + {{ pod }}"),
            (Prometheus, r#"up{a="\{{ pod }}"}"#),
            (Prometheus, r#"up{a="b" # {{ pod }}"#),
            (Dql, "// 5\" disks\nfetch {{ pod }}"),
            (Dql, "/*/ 5\" disks */ fetch {{ pod }}"),
            (Dql, "filter a == '{{ pod }}'"),
            (Dql, r#"parse a, """LD '"' LD:x""" | filter n == {{ pod }}"#),
            (Dql, r#"parse a, """{{ pod }}""""#),
            (Prometheus, "up + {{ 'a'é }}"),
            (Prometheus, "up + {{ 'a' }}"),
            (Dynatrace, "eq(pod,'{{ pod }}')"),
            (Elasticsearch, "{'a': '{{ pod }}'}"),
        ] {
            let refusal = render_query(text, &names, api).unwrap_err();
            assert!(refusal.contains("could change"), "{text}");
        }
        for (api, text) in [
            (Prometheus, "# it's slow\nup{a=\"{{ pod }}\"}"),
            (Prometheus, "up{a=\"#'\", b=\"{{ pod }}\"}"),
            (
                Dql,
                "/* \" */ filter u == \"http://x\" and a == \"{{ pod }}\"",
            ),
            (Dynatrace, "eq(it's,\"{{ pod }}\")"),
        ] {
            let escaped = if api == Dynatrace {
                "a~\" or b"
            } else {
                "a\\\" or b"
            };
            let wanted = text.replace("{{ pod }}", escaped);
            assert_eq!(render_query(text, &names, api), Ok(wanted));
        }
    }
}
