//! Builds the value of one YAML or JSON document.

mod anchors;
mod dialect;
mod events;
mod scalar;

use std::collections::HashSet;
use std::sync::Arc;

use granit_parser::Event;
use serde_json::{Map, Value};
use trueup_core::{Fault, Packed, Problem};

pub(crate) use anchors::AliasBudget;
use anchors::Anchors;
pub(crate) use dialect::LINE_SEPARATORS;
pub(crate) use events::Events;
pub(crate) use scalar::Scalar;

use crate::text::{Piece, Text};

/// The record wraps manifests in a few levels of its own, and serde_json reads 128 in all.
const MAX_DEPTH: usize = 100;

/// A document that is not empty.
pub(crate) struct Parsed {
    pub(crate) piece: Piece,
    pub(crate) value: Value,
    pub(crate) line: usize,
    /// Where the entries of a top-level `items` start, which spares a large List a second pass.
    pub(crate) item_lines: Vec<usize>,
}

/// The value of YAML inside a string, such as an annotation. `None` unless it is exactly one valid document.
pub fn parse(text: &str) -> Option<Value> {
    let [value] = values(&Arc::new(Text::unnamed(text)))?.try_into().ok()?;
    Some(value)
}

/// The documents of a text whose errors have no place to point to.
pub(crate) fn values(text: &Arc<Text>) -> Option<Vec<Value>> {
    let budget = AliasBudget::default();
    let parsed = text.pieces().into_iter().map(|piece| parse_piece(&piece.ok()?, &budget).ok());
    Some(parsed.collect::<Option<Vec<_>>>()?.into_iter().flatten().map(|parsed| parsed.value).collect())
}

/// `None` for a document that is empty, null or only comments.
pub(crate) fn parse_piece(piece: &Piece, budget: &AliasBudget) -> Result<Option<Parsed>, Vec<Problem>> {
    if let Some(problem) = dialect::ambiguous_line_break(piece) {
        return Err(vec![problem]);
    }
    build(piece, budget).or_else(|problems| {
        let respelled = dialect::escape_json_controls(piece).or_else(|| dialect::quote_bare_dashes(piece));
        build(&respelled.ok_or(problems)?, budget)
    })
}

fn build(piece: &Piece, budget: &AliasBudget) -> Result<Option<Parsed>, Vec<Problem>> {
    let mut builder = Builder {
        events: Events::new(piece),
        anchors: Anchors::new(budget),
        item_lines: Vec::new(),
        in_items: false,
        problems: Vec::new(),
    };
    let root = builder.document();
    let Builder { item_lines, mut problems, .. } = builder;
    match root {
        Ok(root) if problems.is_empty() => {
            Ok(root.map(|(value, line)| Parsed { piece: piece.clone(), value, line, item_lines }))
        }
        _ => {
            problems.extend(root.err().map(|problem| *problem));
            Err(problems)
        }
    }
}

fn too_deep() -> Fault {
    Fault::new(format!("lists and maps nest deeper than the limit of {MAX_DEPTH}"))
}

/// An `Err` ends the document. What leaves the rest readable goes to `Builder::problems` instead.
type Built<T> = Result<T, Box<Problem>>;

struct Builder<'t> {
    events: Events<'t>,
    anchors: Anchors<'t>,
    item_lines: Vec<usize>,
    /// The top-level key being read is `items`.
    in_items: bool,
    problems: Vec<Problem>,
}

impl Builder<'_> {
    fn document(&mut self) -> Built<Option<(Value, usize)>> {
        let Some(event) = self.events.node()? else { return Ok(None) };
        let line = self.events.line;
        let value = self.value(&event, 0)?;
        if self.events.node()?.is_some() {
            // kubectl would drop it without a word.
            let fault = Fault::new("a second document starts here with no separator");
            return Err(self.events.problem(fault.hint("put a '---' line before it, and end lines with LF or CRLF")));
        }
        Ok((!value.is_null()).then_some((value, line)))
    }

    fn value(&mut self, event: &Event<'_>, depth: usize) -> Built<Value> {
        let value = match event {
            Event::Scalar { value, style, tag, .. } => {
                let typed = Scalar::resolve(value, style.is_plain(), tag.as_deref()).and_then(Scalar::into_value);
                typed.map_err(|why| self.note(Fault::new(why))).unwrap_or_default()
            }
            Event::Alias { anchor_id, .. } => {
                self.anchors.expand(*anchor_id, depth).map_err(|fault| self.events.problem(fault))?
            }
            _ if depth == MAX_DEPTH => return Err(self.events.problem(too_deep())),
            Event::SequenceStart { .. } => self.list(depth)?,
            _ => self.map(depth)?,
        };
        if let Some(anchor) = event.anchor_id() {
            self.anchors.define(anchor, &value).map_err(|fault| self.events.problem(fault))?;
        }
        Ok(value)
    }

    fn list(&mut self, depth: usize) -> Built<Value> {
        let mut items = Vec::new();
        while let Some(event) = self.events.node()? {
            if depth == 1 && self.in_items {
                self.item_lines.push(self.events.line);
            }
            items.push(self.value(&event, depth + 1)?);
        }
        items.shrink_to_fit();
        Ok(Value::Array(items))
    }

    fn map(&mut self, depth: usize) -> Built<Value> {
        let mut map = Map::new();
        // The keys that only a merge has set, which the map may still set itself.
        let mut inherited = HashSet::new();
        while let Some(event) = self.events.node()? {
            let key = self.key(&event, depth + 1)?;
            if let Some(key) = key.as_ref().filter(|key| map.contains_key(*key) && !inherited.remove(*key)) {
                self.note(Fault::new(format!("duplicate key {key:?}")));
            }
            if key.as_deref() == Some(Packed::RESERVED_KEY) {
                self.note(Fault::new(format!("the key {} is reserved", Packed::RESERVED_KEY)));
            }
            if depth == 0 {
                self.in_items = key.as_deref() == Some("items");
            }
            let Some(event) = self.events.node()? else { break };
            match (key, self.value(&event, depth + 1)?) {
                (Some(key), value) => _ = map.insert(key, value),
                (None, sources) => self.merge(sources, &mut map, &mut inherited),
            }
        }
        Ok(Value::Object(map))
    }

    /// `None` for the merge key.
    fn key(&mut self, event: &Event<'_>, depth: usize) -> Built<Option<String>> {
        let key = match event {
            Event::Scalar { value, style, tag, .. } => {
                if scalar::is_merge(value, style.is_plain(), tag.as_deref()) {
                    return Ok(None);
                }
                if event.anchor_id().is_some() {
                    self.value(event, depth)?;
                }
                Scalar::resolve(value, style.is_plain(), tag.as_deref()).and_then(Scalar::into_key)
            }
            _ => trueup_core::path::scalar_text(&self.value(event, depth)?)
                .ok_or("a key is a list or a map: if this is a {{ template }}, render it first"),
        };
        key.map(Some).map_err(|why| self.events.problem(Fault::new(why)))
    }

    /// As in kubectl, and against the YAML specification, a merge overwrites the keys written above it.
    fn merge(&mut self, sources: Value, map: &mut Map<String, Value>, inherited: &mut HashSet<String>) {
        let sources = if let Value::Array(sources) = sources { sources } else { vec![sources] };
        for source in sources.into_iter().rev() {
            let Value::Object(source) = source else {
                return self.note(Fault::new("'<<' merges a map or a list of maps, and this is neither"));
            };
            inherited.extend(source.keys().filter(|key| !map.contains_key(*key)).cloned());
            map.extend(source);
        }
    }

    fn note(&mut self, fault: Fault) {
        self.problems.push(*self.events.problem(fault));
    }
}
