//! Renders a Benchmark's Go template for each cell, as CPE does.
//!
//! It also renders a skeleton: a copy of the template in which each action that Benchfold's
//! expressions can express prints a numbered placeholder. The skeleton shows where the values of
//! the axes went.

use benchfold_manifest::UnstructuredFile;
use gotmpl::Template;
use gotmpl::parse::{Expr, ListNode, Node, Number, TextNode};
use itertools::Itertools;
use serde_json::Value;

use super::matrix::{Matrix, ValueShape, int_or_text};
use crate::go_template::arguments;
use crate::input_object::{InputObject, spec_field};
use crate::json::drop_nulls;
use crate::{Result, go_template};

/// Surrounds a placeholder's number.
pub(super) const MARKER: &str = "BENCHFOLDHOLE";
const MAX_ITERATIONS: u64 = 10_000;
const MAX_EXPRESSION_BYTES: usize = 200;

pub(super) struct Rendered {
    pub(super) placeholders: Vec<Placeholder>,
    pub(super) cells: Vec<RenderedCell>,
}

pub(super) struct Placeholder {
    pub(super) expression: String,
    /// Whether the expression gives a value of an axis, which may be a number, rather than text.
    pub(super) is_value: bool,
}

pub(super) struct RenderedCell {
    /// The spec of the job that CPE would create.
    pub(super) spec: Value,
    pub(super) skeleton: Value,
    /// What each placeholder's original action prints for this cell.
    pub(super) placeholder_values: Vec<Option<String>>,
}

pub(super) fn render(input: &InputObject, text: &str, matrix: &Matrix) -> Result<Rendered> {
    let path = spec_field("benchmarkSpec");
    let import_error = |cause: String| input.error(&path, cause);
    let mut skeleton = go_template::parse(text).map_err(import_error)?;
    let template = Template::new("").max_range_iters(MAX_ITERATIONS);
    let mut template = (template.parse(text)).map_err(|error| import_error(error.to_string()))?;
    let mut replaced = Vec::new();
    insert_placeholders(&mut skeleton, matrix, &mut replaced);
    let (placeholders, originals): (Vec<_>, Vec<_>) = replaced.into_iter().unzip();
    let name = |number: usize| format!("{MARKER}{number}");
    for (number, node) in originals.into_iter().enumerate() {
        let (pos, nodes) = (skeleton.pos, vec![node]);
        template = template.add_parse_tree(&name(number), ListNode { pos, nodes });
    }
    let template = template.add_parse_tree(MARKER, skeleton);

    let cell = |cell| -> Result<_> {
        let (data, with) = (matrix.template_data(cell), matrix.describe(cell));
        let yaml = template
            .execute_to_string(&data)
            .map_err(|error| import_error(format!("{error}{with}")))?;
        if yaml.contains("<no value>") {
            input.warn(&path, "names a variable that is no axis, for which CPE prints `<no value>`; add the axis, or correct the name");
        }
        let file = UnstructuredFile::read(yaml.as_bytes()).map_err(|error| {
            let at = (error.position).map_or(String::new(), |it| format!(" at {it}"));
            import_error(format!("in what it renders{at}{with}: {error}"))
        })?;
        for duplicate in &file.duplicate_keys {
            let key = duplicate.cause.split(';').next().unwrap_or_default();
            input.warn(&path, format!("{key}; the last one counts"));
        }
        let spec = first_map(file).ok_or_else(|| import_error(format!("renders no map{with}")))?;
        let part = |name: &str| template.execute_template_to_string(name, &data).ok();
        let skeleton =
            part(MARKER).and_then(|yaml| first_map(UnstructuredFile::read(yaml.as_bytes()).ok()?));
        Ok(RenderedCell {
            spec,
            skeleton: skeleton.unwrap_or_default(),
            placeholder_values: (0..placeholders.len()).map(|it| part(&name(it))).collect(),
        })
    };
    Ok(Rendered {
        cells: (0..matrix.cells()).map(cell).try_collect()?,
        placeholders,
    })
}

fn first_map(file: UnstructuredFile) -> Option<Value> {
    let mut value = file.documents.into_iter().next()?.value;
    drop_nulls(&mut value);
    Some(value).filter(Value::is_object)
}

/// Replaces each node that has an equivalent expression. Loops stay, since `.` changes in them.
fn insert_placeholders(
    list: &mut ListNode,
    matrix: &Matrix,
    placeholders: &mut Vec<(Placeholder, Node)>,
) {
    let pos = list.pos;
    for node in &mut list.nodes {
        let placeholder = placeholder(node, matrix)
            .filter(|placeholder| placeholder.expression.len() <= MAX_EXPRESSION_BYTES);
        match (placeholder, node) {
            (Some(placeholder), node) => {
                let text = format!("{MARKER}{}{MARKER}", placeholders.len()).into();
                let marker = Node::Text(TextNode { pos, text });
                placeholders.push((placeholder, std::mem::replace(node, marker)));
            }
            (None, Node::If(branch)) => {
                insert_placeholders(&mut branch.body, matrix, placeholders);
                if let Some(body) = &mut branch.else_body {
                    insert_placeholders(body, matrix, placeholders);
                }
            }
            _ => {}
        }
    }
}

fn placeholder(node: &Node, matrix: &Matrix) -> Option<Placeholder> {
    let (expression, is_value) = match node {
        Node::Action(action) => (value(arguments(&action.pipe)?, matrix)?, true),
        Node::If(branch) => {
            let [Expr::Identifier(_, function), left, right] = arguments(&branch.pipe)? else {
                return None;
            };
            let operator = match &**function {
                "eq" => "==",
                "ne" => "!=",
                _ => return None,
            };
            let [left, right] = [left, right].map(|side| value(std::slice::from_ref(side), matrix));
            let [then, otherwise] = [Some(&branch.body), branch.else_body.as_ref()].map(|body| {
                match body.map_or(&[][..], |body| &body.nodes) {
                    [] => quoted(""),
                    [Node::Text(text)] => quoted(&text.text),
                    _ => None,
                }
            });
            let test = format!("{} {operator} {}", left?, right?);
            (format!("{} if {test} else {}", then?, otherwise?), false)
        }
        _ => return None,
    };
    Some(Placeholder {
        expression,
        is_value,
    })
}

/// The expression for a Go command. Where CPE sees text, it gives what `int_or_text` makes of it.
fn value(command: &[Expr], matrix: &Matrix) -> Option<String> {
    let axis = |name: &str, shape| {
        let axis = matrix.axis(name)?;
        (axis.shape == shape).then(|| axis.name.clone())
    };
    match command {
        [Expr::Field(_, path)] if path.len() == 1 => axis(&path[0], ValueShape::Scalars),
        [Expr::String(_, text)] if int_or_text(text).is_number() => Some(text.to_string()),
        [Expr::String(_, text)] => quoted(text),
        [Expr::Pipe(_, inner)] => value(arguments(inner)?, matrix),
        [Expr::Identifier(_, function), whole, part] if function == "index" => {
            match (whole, part) {
                (Expr::Dot(_), Expr::String(_, name)) => axis(name, ValueShape::Scalars),
                (Expr::Field(_, path), Expr::Number(_, Number::Int(index))) if path.len() == 1 => {
                    Some(format!("{}[{index}]", axis(&path[0], ValueShape::Lists)?))
                }
                _ => None,
            }
        }
        _ => None,
    }
}

fn quoted(text: &str) -> Option<String> {
    let is_plain = |c: char| c.is_alphanumeric() || " _-.,/=+".contains(c);
    text.chars().all(is_plain).then(|| format!("'{text}'"))
}
