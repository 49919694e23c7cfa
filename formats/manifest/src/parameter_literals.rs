//! Keeps parameters as they were written, so that a template prints `1.10` and not YAML's `1.1`.

use std::sync::Arc;

use benchfold_events::json::value_at;
use benchfold_events::{FieldPath, NameUsage, PathSegment, TemplateUsage};
use serde_json::Value;

use super::node::{Content, Node};
use super::{ManifestError, ManifestFile};

const MAX_WARNINGS: usize = 10;
/// The lists of a spec whose items have parameters of their own.
pub(super) const OWN_PARAMETERS: [&str; 4] = ["builds", "setup", "steps", "teardown"];

impl ManifestFile {
    pub(super) fn uses(&self) -> TemplateUsage {
        TemplateUsage::of(self.manifests.iter().map(|it| &it.spec))
    }

    /// Turns a parameter's value into a string if a template would print it differently from how it
    /// is written. A value that templates only compute with stays a number or a boolean.
    pub(super) fn preserve_parameter_literals(&mut self) -> Result<(), ManifestError> {
        let mut visitor = Visitor {
            uses: self.uses(),
            warnings: &mut self.warnings,
        };
        for manifest in &mut self.manifests {
            let Some((_, spec)) = manifest.source.field("spec") else {
                continue;
            };
            for (name, path, node) in parameters(spec) {
                if let Some(value) = value_at(&mut manifest.spec, &path.0[1..]) {
                    visitor.visit(node, &path, value, name, NameUsage::default())?;
                }
            }
        }
        Ok(())
    }
}

/// Each value of a parameter or an axis, with its name and its field path.
fn parameters(spec: &Node) -> Vec<(&str, FieldPath, &Node)> {
    let items = |list: &str| {
        let path = FieldPath::spec().field(list);
        spec.field(list)
            .map_or(Vec::new(), |it| children(&it.1, &path))
    };
    let owners = OWN_PARAMETERS.into_iter().flat_map(items);
    let owners = owners.chain([(FieldPath::spec(), spec)]);
    let maps = owners
        .filter_map(|(path, it)| Some((path.field("parameters"), &*it.field("parameters")?.1)));
    let mut all = Vec::new();
    for (path, map) in maps.chain(items("exclude")) {
        if let Content::Map(fields) = &map.content {
            let named = fields.iter();
            all.extend(named.map(|(name, it)| (&**name, path.field(name), &*it.1)));
        }
    }
    for (path, axis) in items("matrix") {
        if let Some(((_, name), (_, values))) = axis.field("name").zip(axis.field("values"))
            && let Content::Text(name) = &name.content
        {
            let values = children(values, &path.field("values"));
            all.extend(values.into_iter().map(|(path, it)| (&**name, path, it)));
        }
    }
    all
}

fn children<'a>(node: &'a Node, path: &FieldPath) -> Vec<(FieldPath, &'a Node)> {
    let item = |(index, it): (usize, &'a Arc<Node>)| (path.item(index), &**it);
    match &node.content {
        Content::List(items) => items.iter().enumerate().map(item).collect(),
        Content::Map(fields) => {
            (fields.iter().map(|(name, it)| (path.field(name), &*it.1))).collect()
        }
        Content::Text(_) | Content::Typed(..) => Vec::new(),
    }
}

struct Visitor<'a> {
    uses: TemplateUsage,
    warnings: &'a mut Vec<ManifestError>,
}

impl Visitor<'_> {
    /// `variable` is the value's name in an expression. `outer` is how templates use its parent.
    fn visit(
        &mut self,
        node: &Node,
        path: &FieldPath,
        value: &mut Value,
        variable: &str,
        outer: NameUsage,
    ) -> Result<(), ManifestError> {
        let own = self.uses.get(variable).unwrap_or_default();
        let usage = NameUsage {
            is_printed: own.is_printed || outer.is_printed,
            // A whole list or map may be written out as JSON, where a number must stay one.
            is_computed: own.is_computed || outer.is_computed || outer.is_whole,
            is_whole: own.is_whole,
        };
        let Content::Typed(read, written) = &node.content else {
            for (path, child) in children(node, path) {
                let Some(last) = path.0.last() else { continue };
                let variable = match last {
                    PathSegment::Field(name) => format!("{variable}.{name}"),
                    PathSegment::Item(index) => format!("{variable}.{index}"),
                };
                if let Some(value) = value_at(value, std::slice::from_ref(last)) {
                    self.visit(child, &path, value, &variable, usage)?;
                }
            }
            return Ok(());
        };
        let printed = read.to_string();
        if read.is_null() || printed == *written || !usage.is_printed {
            return Ok(());
        }
        let error = |cause: String| node.position.error(path.error(cause));
        // `1e6` may be a count or a commit, and a program that wants the count would read 1.
        let is_notation = read.is_number()
            && written.contains(|c: char| c.is_alphabetic() || c == '_')
            && !written.contains("e-");
        if usage.is_computed || is_notation {
            return Err(error(format!(
                "`{written}` is read as {read}, and a template may write it out; write {read}, or \
                 \"{written}\" to keep the text"
            )));
        }
        if self.warnings.len() < MAX_WARNINGS {
            self.warnings.push(error(format!(
                "`{written}` is kept as it is written, but kubectl would read it as {read}; put it in quotes"
            )));
        }
        *value = written.as_str().into();
        Ok(())
    }
}
