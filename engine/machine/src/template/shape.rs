//! The fields and types of a pod template. They are listed in a file of our own, so that what is
//! valid changes only with the machine's logic.

use std::collections::BTreeMap;
use std::sync::LazyLock;

#[derive(Clone, Copy, Debug)]
pub(super) enum Shape {
    Text,
    Integer,
    Flag,
    /// A number or text.
    Quantity,
    /// A whole number or text.
    Port,
    Any,
    /// Anything too, but expressions in it are substituted at any depth.
    Open,
    List(&'static str),
    Map(&'static str),
    Fields(&'static [Field]),
}

#[derive(Debug)]
pub(super) struct Field {
    pub(super) name: &'static str,
    pub(super) required: bool,
    pub(super) shape: &'static str,
}

static TYPES: LazyLock<BTreeMap<&str, Vec<Field>>> = LazyLock::new(|| {
    let field = |pair: &'static str| {
        let (name, shape) = pair.split_once(':')?;
        Some(Field {
            name: name.trim_end_matches('!'),
            required: name.ends_with('!'),
            shape,
        })
    };
    let type_of = |line: &'static str| {
        let (name, fields) = line.split_once(' ').filter(|_| !line.starts_with('#'))?;
        Some((name, fields.split(' ').filter_map(field).collect()))
    };
    let lines = include_str!("pod_shape.txt").lines();
    lines.filter_map(type_of).collect()
});

impl Shape {
    pub(super) fn named(name: &'static str) -> Self {
        let within = |open, close| name.strip_prefix(open)?.strip_suffix(close);
        match name {
            "text" => Self::Text,
            "integer" => Self::Integer,
            "flag" => Self::Flag,
            "quantity" => Self::Quantity,
            "port" => Self::Port,
            "open" => Self::Open,
            _ => (within('[', ']').map(Self::List))
                .or_else(|| within('{', '}').map(Self::Map))
                .or_else(|| TYPES.get(name).map(|fields| Self::Fields(fields)))
                .unwrap_or(Self::Any),
        }
    }

    pub(super) fn description(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Integer => "a whole number",
            Self::Flag => "true or false",
            Self::Quantity => "a quantity, such as 500m or 2Gi",
            Self::Port => "a port's number or name",
            Self::Any | Self::Open => "anything",
            Self::List(_) => "a list",
            Self::Map(_) | Self::Fields(_) => "a map",
        }
    }
}
