//! Go's text templates, which CPE and Keptn use.

use gotmpl::parse::{ListNode, Node, Parser};

pub(crate) fn parse(text: &str) -> Result<ListNode, String> {
    const LAST: &str = "\nthe end of the template";
    let tree = |text: &str| {
        let parsed = Parser::new(text, "{{", "}}").and_then(Parser::parse);
        parsed
            .map(|(tree, _)| tree)
            .map_err(|error| error.to_string())
    };
    let whole = tree(text)?;
    // Unlike Go, the library accepts an unbalanced `end`. To detect one, append some text and check
    // that it lands at the top level.
    match tree(&format!("{text}{LAST}"))?.nodes.last() {
        Some(Node::Text(last)) if last.text.ends_with(LAST.trim()) => Ok(whole),
        _ => Err("template: an `{{ end }}` is missing, or is one too many".to_owned()),
    }
}
