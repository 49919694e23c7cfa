//! Keptn's queries, which are Go templates over an Analysis's arguments.

use std::collections::BTreeMap;

use benchfold_events::ProviderApi;
use benchfold_machine::render_query;
use gotmpl::parse::{Expr, Node};
use gotmpl::{TemplateError, ToValue};
use serde_json::json;

use crate::go_template;

pub(super) type Arguments = BTreeMap<String, String>;

pub(super) struct Query {
    original: String,
    /// The query as a Benchfold template, if it does no more than insert arguments.
    pub(super) converted: Option<String>,
}

impl Query {
    pub(super) fn parse(original: String) -> Result<Self, String> {
        let tree = go_template::parse(&original)?;
        Ok(Self {
            original,
            converted: tree.nodes.iter().map(translate).collect(),
        })
    }

    /// What Keptn would send.
    pub(super) fn render(&self, arguments: &Arguments) -> Result<String, TemplateError> {
        gotmpl::execute(&self.original, &arguments.to_value())
    }

    /// What the converted template would send. No argument can change its syntax, unlike Keptn's.
    pub(super) fn render_converted(
        &self,
        arguments: &Arguments,
        api: ProviderApi,
    ) -> Option<String> {
        let names = arguments.iter().map(|(name, it)| (name.clone(), json!(it)));
        render_query(self.converted.as_ref()?, &names.collect(), api).ok()
    }
}

fn translate(node: &Node) -> Option<String> {
    let words = match node {
        Node::Text(text) => return Some(text.text.to_string()),
        Node::Action(action) => go_template::arguments(&action.pipe)?,
        _ => return None,
    };
    let name: &str = match words {
        [Expr::Field(_, path)] if path.len() == 1 => &path[0],
        [
            Expr::Identifier(_, function),
            Expr::Dot(_),
            Expr::String(_, key),
        ] if function == "index" => key,
        _ => return None,
    };
    Some(format!("{{{{ {name} }}}}"))
}
