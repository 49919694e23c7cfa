//! Go's text templates, which CPE and Keptn use.

use gotmpl::parse::{Expr, ListNode, Node, Parser, PipeNode};

/// The words of a pipeline that is one command, and declares no variable.
pub(crate) fn arguments(pipe: &PipeNode) -> Option<&[Expr]> {
    match &pipe.commands[..] {
        [only] if pipe.decl.is_empty() => Some(&only.args),
        _ => None,
    }
}

pub(crate) fn parse(text: &str) -> Result<ListNode, String> {
    const LAST: &str = "\nthe end of the template";
    let tree = |text: &str| {
        let parsed = Parser::new(text, "{{", "}}").and_then(Parser::parse);
        parsed.map_err(|error| error.to_string())
    };
    let (whole, _) = tree(text)?;
    // Unlike Go, the library accepts an unbalanced `end`. To detect one, append some text and check
    // that it lands at the top level.
    match tree(&format!("{text}{LAST}"))?.0.nodes.last() {
        Some(Node::Text(last)) if last.text.ends_with(LAST.trim()) => Ok(whole),
        _ => Err("template: an `{{ end }}` is missing, or is one too many".to_owned()),
    }
}
