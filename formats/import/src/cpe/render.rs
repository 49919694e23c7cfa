//! Runs a Benchmark's Go template for each cell, as CPE does.
//!
//! It also runs a sketch of the template, in which each action that our expressions can say prints
//! a mark. The sketch tells where the values of the axes went.

use benchfold_events::Place;
use benchfold_manifest::ForeignFile;
use gotmpl::Template;
use gotmpl::parse::{Expr, ListNode, Node, Number, PipeNode, TextNode};
use serde_json::Value;

use super::matrix::{Matrix, Shape, typed};
use crate::input_object::Source;
use crate::json::drop_nulls;
use crate::{ImportError, go_template};

/// Stands on both sides of a hole's number.
pub(super) const MARK: &str = "BENCHFOLDHOLE";
const MOST_ITERATIONS: u64 = 10_000;
const LONGEST_EXPRESSION: usize = 200;

pub(super) struct Rendered {
    /// Each hole as an expression of ours.
    pub(super) holes: Vec<Hole>,
    pub(super) cells: Vec<Cell>,
}

pub(super) struct Hole {
    pub(super) expression: String,
    /// Whether it gives a value of an axis, which may be a number. Otherwise it gives text.
    pub(super) is_value: bool,
}

pub(super) struct Cell {
    /// The spec of the job that CPE would create.
    pub(super) spec: Value,
    pub(super) sketch: Value,
    /// What each hole prints.
    pub(super) fillings: Vec<Option<String>>,
}

pub(super) fn render(
    source: &Source,
    text: &str,
    matrix: &Matrix,
) -> Result<Rendered, ImportError> {
    let place = Place::spec().field("benchmarkSpec");
    let refuse = |cause: String| source.refuse(place.problem(cause));
    let mut sketch = go_template::parse(text).map_err(refuse)?;
    let template = Template::new("")
        .max_range_iters(MOST_ITERATIONS)
        .parse(text);
    let mut template = template.map_err(|error| refuse(error.to_string()))?;
    let mut holes = Vec::new();
    punch(&mut sketch, matrix, &mut holes);
    let name = |number: usize| format!("{MARK}{number}");
    for (number, (_, node)) in holes.iter().enumerate() {
        let (pos, nodes) = (sketch.pos, vec![node.clone()]);
        template = template.add_parse_tree(&name(number), ListNode { pos, nodes });
    }
    let template = template.add_parse_tree(MARK, sketch);

    let cell = |cell| {
        let (data, with) = (matrix.data(cell), matrix.describe(cell));
        let yaml = template
            .execute_to_string(&data)
            .map_err(|error| refuse(format!("{error}{with}")))?;
        if yaml.contains("<no value>") {
            source.warn(&place, "names a variable that is no axis, for which CPE prints `<no value>`; add the axis, or correct the name");
        }
        let file = ForeignFile::read(yaml.as_bytes()).map_err(|error| {
            let at = error
                .position
                .map(|position| format!(" at {position}"))
                .unwrap_or_default();
            refuse(format!("in what it renders{at}{with}: {error}"))
        })?;
        for duplicate in &file.duplicate_keys {
            let key = duplicate.cause.split(';').next().unwrap_or_default();
            source.warn(&place, format!("{key}; the last one counts"));
        }
        let spec = first_map(file).ok_or_else(|| refuse(format!("renders no map{with}")))?;
        let part = |name: &str| template.execute_template_to_string(name, &data).ok();
        let sketch =
            part(MARK).and_then(|yaml| first_map(ForeignFile::read(yaml.as_bytes()).ok()?));
        let fillings = (0..holes.len()).map(|number| part(&name(number))).collect();
        Ok(Cell {
            spec,
            sketch: sketch.unwrap_or_default(),
            fillings,
        })
    };
    let cells = (0..matrix.cells())
        .map(cell)
        .collect::<Result<_, ImportError>>()?;
    Ok(Rendered {
        holes: holes.into_iter().map(|(hole, _)| hole).collect(),
        cells,
    })
}

fn first_map(file: ForeignFile) -> Option<Value> {
    let mut value = file.documents.into_iter().next()?.value;
    drop_nulls(&mut value);
    Some(value).filter(Value::is_object)
}

/// Puts a mark in place of each node that has an expression. Loops stay, as `.` changes in them.
fn punch(list: &mut ListNode, matrix: &Matrix, holes: &mut Vec<(Hole, Node)>) {
    let pos = list.pos;
    for node in &mut list.nodes {
        let hole = hole(node, matrix).filter(|hole| hole.expression.len() <= LONGEST_EXPRESSION);
        match (hole, node) {
            (Some(hole), node) => {
                let text = format!("{MARK}{}{MARK}", holes.len()).into();
                let marker = Node::Text(TextNode { pos, text });
                holes.push((hole, std::mem::replace(node, marker)));
            }
            (None, Node::If(branch)) => {
                punch(&mut branch.body, matrix, holes);
                if let Some(body) = &mut branch.else_body {
                    punch(body, matrix, holes);
                }
            }
            _ => {}
        }
    }
}

fn hole(node: &Node, matrix: &Matrix) -> Option<Hole> {
    let (expression, is_value) = match node {
        Node::Action(action) => (value(words(&action.pipe)?, matrix)?, true),
        Node::If(branch) => {
            let [Expr::Identifier(_, function), left, right] = words(&branch.pipe)? else {
                return None;
            };
            let (_, operator) = [("eq", "=="), ("ne", "!=")]
                .into_iter()
                .find(|(name, _)| function == name)?;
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
    Some(Hole {
        expression,
        is_value,
    })
}

fn words(pipe: &PipeNode) -> Option<&[Expr]> {
    match &pipe.commands[..] {
        [only] if pipe.decl.is_empty() => Some(&only.args),
        _ => None,
    }
}

/// An expression for what is text to CPE, and `typed` text to us.
fn value(command: &[Expr], matrix: &Matrix) -> Option<String> {
    let axis = |name: &str, shape| {
        matrix
            .axis(name)
            .filter(|axis| axis.shape == shape)
            .map(|axis| axis.name.clone())
    };
    match command {
        [Expr::Field(_, path)] if path.len() == 1 => axis(&path[0], Shape::Scalars),
        [Expr::String(_, text)] if typed(text).is_number() => Some(text.to_string()),
        [Expr::String(_, text)] => quoted(text),
        [Expr::Pipe(_, inner)] => value(words(inner)?, matrix),
        [Expr::Identifier(_, function), whole, part] if function == "index" => {
            match (whole, part) {
                (Expr::Dot(_), Expr::String(_, name)) => axis(name, Shape::Scalars),
                (Expr::Field(_, path), Expr::Number(_, Number::Int(index))) if path.len() == 1 => {
                    Some(format!("{}[{index}]", axis(&path[0], Shape::Lists)?))
                }
                _ => None,
            }
        }
        _ => None,
    }
}

fn quoted(text: &str) -> Option<String> {
    let is_plain = text
        .chars()
        .all(|c| c.is_alphanumeric() || " _-.,/=+".contains(c));
    is_plain.then(|| format!("'{text}'"))
}
