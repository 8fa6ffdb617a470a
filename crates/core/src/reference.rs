//! `${trueup:[NAMESPACE/]Kind/name#field.path}` inside strings.

use std::fmt;

use crate::{Fault, FieldPath, ObjectRef};

pub(crate) const OPEN: &str = "${trueup:";

/// A field of another object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    /// The object.
    pub object: ObjectRef,
    /// Its field.
    pub field: FieldPath,
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{OPEN}{}#{}}}", self.object, self.field)
    }
}

/// A piece of a string.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part<R = Reference> {
    /// Literal text, with escapes undone.
    Text(String),
    /// A value to fill in.
    Reference(R),
}

/// Whether `text` holds a reference or an escaped one. Nothing else in a manifest is interpreted.
pub fn is_template(text: &str) -> bool {
    text.contains(OPEN)
}

/// Text that [`parse`] gives back as it is.
pub fn escape(text: &str) -> String {
    text.replace(OPEN, &format!("${OPEN}"))
}

/// Splits a string into text and references. Errors never quote it, since it may be a Secret's value.
pub fn parse(mut text: &str) -> Result<Vec<Part>, Fault> {
    let (mut parts, mut literal) = (Vec::new(), String::new());
    while let Some((before, after)) = text.split_once(OPEN) {
        if let Some(before) = before.strip_suffix('$') {
            literal.extend([before, OPEN]);
            text = after;
            continue;
        }
        literal.push_str(before);
        let (inside, after) = after.split_once('}').ok_or_else(|| malformed("it has no closing '}'"))?;
        let (object, field) = inside.split_once('#').ok_or_else(|| malformed("it names no #field"))?;
        let object = object.parse().map_err(|_| malformed("it names no Kind/name"))?;
        let field = field.parse().map_err(|_| malformed("its field path cannot be read"))?;
        parts.extend([Part::Text(std::mem::take(&mut literal)), Part::Reference(Reference { object, field })]);
        text = after;
    }
    parts.push(Part::Text(literal + text));
    parts.retain(|part| !matches!(part, Part::Text(text) if text.is_empty()));
    Ok(parts)
}

fn malformed(why: &str) -> Fault {
    Fault::new(format!("malformed reference: {why}"))
        .hint("write ${trueup:[NAMESPACE/]Kind/name#field.path}, or $${trueup: for the literal text")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn escaped_text_comes_back_unchanged(text in r"(\$|\{|\}|#|é|trueup:|\$\{trueup:|Secret/a#b){0,10}") {
            let parts = parse(&escape(&text)).unwrap();
            prop_assert_eq!(parts, if text.is_empty() { vec![] } else { vec![Part::Text(text)] });
        }

        #[test]
        fn a_reference_is_found_in_any_surroundings(before in r"[a{}#é]{1,5}", after in r"[a${}#é]{1,5}") {
            let reference = Reference { object: "n/Secret/db".parse().unwrap(), field: FieldPath::of("data.pw") };
            let parts = parse(&format!("{before}{reference}{after}")).unwrap();
            prop_assert_eq!(parts, [Part::Text(before), Part::Reference(reference), Part::Text(after)]);
        }
    }

    #[test]
    fn a_malformed_reference_is_refused_without_being_quoted() {
        for text in ["${trueup:hunter2", "${trueup:hunter2}", "${trueup:hunter2#a}", "${trueup:A/b#hunter2..}"] {
            assert!(!parse(text).unwrap_err().message.contains("hunter2"));
        }
    }
}
