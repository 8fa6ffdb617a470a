//! From parsed values to documents: Lists are opened, and what is no manifest is refused.

use std::sync::Arc;

use rayon::prelude::*;
use serde_json::Value;
use trueup_core::{Document, Fault, FieldPath, Head, Lines as _, Location, Origin, Packed, Problem};

use crate::confine::Confinement;
use crate::lines::FieldLines;
use crate::sops;
use crate::text::{Piece, Text};
use crate::yaml::{self, AliasBudget, Parsed};

/// What some input holds.
#[derive(Default)]
pub(crate) struct Manifests {
    pub(crate) documents: Vec<Document>,
    pub(crate) problems: Vec<Problem>,
}

/// What all files of one run share.
pub(crate) struct Context<'w> {
    pub(crate) budget: AliasBudget,
    pub(crate) watcher: &'w (dyn Fn(&Head) + Sync),
    pub(crate) confinement: Option<&'w Confinement>,
}

/// What one piece of a file holds.
enum Read {
    Plain(Manifests),
    /// With the checksum of its file.
    Encrypted(Value, Parsed),
}

impl Read {
    /// A plain document is packed at once, so that a file is never held parsed as a whole.
    fn of(piece: Result<Piece, Problem>, context: &Context<'_>) -> Option<Self> {
        let piece = piece.map_err(|problem| vec![problem]);
        let parsed = match piece.and_then(|piece| yaml::parse_piece(&piece, &context.budget)) {
            Ok(parsed) => parsed?,
            Err(problems) => return Some(Self::Plain(Manifests { documents: Vec::new(), problems })),
        };
        (context.watcher)(&Head::of(&parsed.value));
        if let Some(checksum) = sops::checksum(&parsed.value) {
            return Some(Self::Encrypted(checksum.clone(), parsed));
        }
        let mut manifests = Manifests::default();
        manifests.add_checked(sops::check_plain(&parsed), parsed);
        Some(Self::Plain(manifests))
    }
}

impl Manifests {
    pub(crate) fn of(text: &Arc<Text>, context: &Context<'_>) -> Self {
        let pieces: Vec<_> = text.pieces().into_par_iter().filter_map(|piece| Read::of(piece, context)).collect();
        let (mut manifests, mut pieces) = (Self::default(), pieces.into_iter().peekable());
        while let Some(piece) = pieces.next() {
            match piece {
                Read::Plain(plain) => manifests.append(plain),
                Read::Encrypted(checksum, first) => {
                    let (start, mut documents) = (text.at(first.line), vec![first]);
                    let is_of_file = |next: &Read| matches!(next, Read::Encrypted(its, _) if *its == checksum);
                    while let Some(Read::Encrypted(_, next)) = pieces.next_if(is_of_file) {
                        documents.push(next);
                    }
                    manifests.add_encrypted(start, documents, context);
                }
            }
        }
        manifests
    }

    pub(crate) fn append(&mut self, other: Self) {
        self.documents.extend(other.documents);
        self.problems.extend(other.problems);
    }

    /// Encryption leaves the keys where they were, so the encrypted text still gives the lines.
    fn add_encrypted(&mut self, start: Location, documents: Vec<Parsed>, context: &Context<'_>) {
        let values = sops::decrypt(&documents, context.confinement)
            .map_err(|fault| self.problems.push(Problem::at(start, fault)));
        for (document, value) in documents.into_iter().zip(values.unwrap_or_default()) {
            // SOPS turns an empty document into an empty map.
            if value.as_object().is_none_or(|map| !map.is_empty()) {
                self.add_checked(sops::check_exposure(&document.value, &value), Parsed { value, ..document });
            }
        }
    }

    fn add_checked(&mut self, check: Result<(), Fault>, Parsed { piece, value, line, item_lines }: Parsed) {
        let (text, lines) = (piece.text.clone(), FieldLines::new(piece));
        match check {
            Ok(()) => self.add(&text, value, line, lines, &item_lines),
            Err(fault) => self.problems.push(origin(&text, line, lines).problem(None, fault)),
        }
    }

    fn add(&mut self, text: &Text, mut body: Value, line: usize, lines: FieldLines, item_lines: &[usize]) {
        if let Some(items) = take_items(&mut body) {
            for (index, item) in items.into_iter().enumerate() {
                let lines = lines.of_item(index);
                let start = item_lines.get(index).copied().or_else(|| lines.line_of(&FieldPath::default()));
                self.add(text, item, start.unwrap_or(line), lines, &[]);
            }
            return;
        }
        let origin = origin(text, line, lines);
        match check(&body) {
            Ok(()) => self.documents.push(Document { body: Packed::of(&body), origin }),
            Err(fault) => self.problems.push(origin.problem(None, fault)),
        }
    }
}

impl From<Problem> for Manifests {
    fn from(problem: Problem) -> Self {
        Self { documents: Vec::new(), problems: vec![problem] }
    }
}

fn origin(text: &Text, line: usize, lines: FieldLines) -> Origin {
    Origin { location: Some(text.at(line)), directory: Some(text.directory.clone()), lines: Some(Arc::new(lines)) }
}

/// The items of a List. Those of a typed one, such as a `RoleList`, may leave their type to it.
fn take_items(body: &mut Value) -> Option<Vec<Value>> {
    let item_kind = body["kind"].as_str()?.strip_suffix("List")?.to_owned();
    let mut items = match body.get_mut("items")? {
        Value::Array(items) => std::mem::take(items),
        Value::Null => Vec::new(),
        _ => return None,
    };
    for item in items.iter_mut().filter_map(Value::as_object_mut) {
        if !item_kind.is_empty() && !item.contains_key("kind") && !item.contains_key("apiVersion") {
            item.insert("kind".into(), item_kind.as_str().into());
            item.insert("apiVersion".into(), body["apiVersion"].clone());
        }
    }
    Some(items)
}

fn check(body: &Value) -> Result<(), Fault> {
    const NOT_A_MANIFEST: &str = "if this is not a manifest, move it out of the folders given with -f";
    if !body.is_object() {
        return Err(Fault::new("expected a manifest: a map with an apiVersion and a kind").hint(NOT_A_MANIFEST));
    }
    if body["kind"] == "List" {
        return Err(Fault::new("a List needs a list under items").at(FieldPath::of("items")));
    }
    match ["apiVersion", "kind"].map(|key| (key, body[key].as_str().is_some_and(|text| !text.is_empty()))) {
        [(_, true), (_, true)] => Ok(()),
        [(_, false), (_, false)] => Err(Fault::new("the document has no apiVersion and no kind").hint(NOT_A_MANIFEST)),
        [(key, false), _] | [_, (key, false)] => {
            Err(Fault::new(format!("{key} is missing, empty or not a string")).at(FieldPath::of(key)))
        }
    }
}
