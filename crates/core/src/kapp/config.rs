//! What kapp `Config` documents add to the objects that they match.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::matcher::{Matcher, Path, any_matches};
use super::{ChangeRule, group_name};
use crate::{Body, Fault, FieldPath, Head, ObjectId, Policy, Segment};

/// Sections about labels that trueup does not inject, diffs that it leaves to the server, and kapp's own checks.
const HARMLESS: [&str; 10] = [
    "apiVersion",
    "kind",
    "metadata",
    "minimumRequiredVersion",
    "ownershipLabelRules",
    "labelScopingRules",
    "diffAgainstLastAppliedFieldExclusionRules",
    "diffAgainstExistingFieldExclusionRules",
    "preflightRules",
    "waitRules",
];

/// Whether a document is a kapp `Config`, which is never sent to a server.
pub fn is_config(head: &Head) -> bool {
    &*head.kind == "Config" && &*head.api_version == "kapp.k14s.io/v1alpha1"
}

/// All `Config` documents of an app, appended to each other.
#[derive(Default)]
pub(crate) struct Config {
    labels: BTreeMap<String, String>,
    rebase: Vec<Rebase>,
    templates: Vec<Template>,
    masks: Vec<Mask>,
    groups: Vec<GroupBinding>,
    rules: Vec<RuleBinding>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Rebase {
    resource_matchers: Vec<Matcher>,
    path: Option<Path>,
    #[serde(default)]
    paths: Vec<Path>,
    r#type: RebaseType,
    #[serde(default)]
    sources: Vec<Source>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum RebaseType {
    Copy,
    Remove,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Source {
    New,
    Existing,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Template {
    resource_matchers: Vec<Matcher>,
    affected_resources: Affected,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Affected {
    object_references: Vec<ObjectReference>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct ObjectReference {
    resource_matchers: Vec<Matcher>,
    path: Path,
    name_key: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Mask {
    resource_matchers: Vec<Matcher>,
    path: Path,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct GroupBinding {
    resource_matchers: Vec<Matcher>,
    name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct RuleBinding {
    resource_matchers: Vec<Matcher>,
    rules: Vec<String>,
    #[serde(default)]
    ignore_if_cyclical: bool,
}

/// A field in which a `templateRules` entry says that an object names another.
pub(crate) struct NameField<'a> {
    pub(crate) path: FieldPath,
    pub(crate) name: &'a str,
    /// The reference itself, which may give a namespace and a kind.
    pub(crate) holder: &'a Value,
    /// What it may name.
    pub(crate) targets: &'a [Matcher],
}

impl NameField<'_> {
    pub(crate) fn may_name(&self, id: &ObjectId, body: &Value) -> bool {
        self.holder["kind"].as_str().is_none_or(|kind| kind == id.kind) && any_matches(self.targets, id, body)
    }
}

impl Config {
    /// Appends one document, and returns what is wrong with it.
    pub(crate) fn add(&mut self, document: &Value) -> Vec<Fault> {
        let mut faults = Vec::new();
        for (name, section) in document.as_object().into_iter().flatten().filter(|(_, section)| !section.is_null()) {
            let added = match name.as_str() {
                "additionalLabels" => extend::<BTreeMap<_, _>, _>(&mut self.labels, section),
                "rebaseRules" => extend::<Vec<Rebase>, _>(&mut self.rebase, section),
                "templateRules" => extend::<Vec<Template>, _>(&mut self.templates, section),
                "diffMaskRules" => extend::<Vec<Mask>, _>(&mut self.masks, section),
                "changeGroupBindings" => extend::<Vec<GroupBinding>, _>(&mut self.groups, section),
                "changeRuleBindings" => extend::<Vec<RuleBinding>, _>(&mut self.rules, section),
                name if HARMLESS.contains(&name) => Ok(()),
                _ => Err("trueup does not support this section".into()),
            };
            let fault = |why| Fault::new(format!("kapp Config: {name}: {why}")).at(FieldPath::default().key(name));
            faults.extend(added.err().map(fault));
        }
        faults
    }

    /// Applies the rules that match one object.
    pub(crate) fn shape(&self, id: &ObjectId, body: &mut Value, policy: &mut Policy) -> Result<(), Fault> {
        for (key, value) in &self.labels {
            FieldPath::of("metadata.labels").key(key).set(body, value.as_str().into());
        }
        for rule in &self.rebase {
            if any_matches(&rule.resource_matchers, id, body) {
                rule.path.iter().chain(&rule.paths).for_each(|Path(path)| rule.apply(path, body, policy));
            }
        }
        for rule in self.masks.iter().filter(|rule| any_matches(&rule.resource_matchers, id, body)) {
            policy.secret.push(rule.path.0.then(Segment::Any));
        }
        for binding in self.groups.iter().filter(|binding| any_matches(&binding.resource_matchers, id, body)) {
            policy.groups.push(group_name(&binding.name, id, body)?);
        }
        for binding in self.rules.iter().filter(|binding| any_matches(&binding.resource_matchers, id, body)) {
            for text in &binding.rules {
                policy
                    .rules
                    .push(ChangeRule { yields: binding.ignore_if_cyclical, ..ChangeRule::parse(text, id, body)? });
            }
        }
        Ok(())
    }

    pub(crate) fn name_fields<'a>(&'a self, id: &ObjectId, body: &'a Body) -> Vec<NameField<'a>> {
        let mut fields = Vec::new();
        for template in &self.templates {
            let references = template.affected_resources.object_references.iter();
            for reference in references.filter(|reference| any_matches(&reference.resource_matchers, id, body)) {
                let key = reference.name_key.as_deref().unwrap_or("name");
                fields.extend(reference.path.0.expand(body).into_iter().filter_map(|(path, holder)| {
                    let targets = &template.resource_matchers;
                    Some(NameField { path: path.key(key), name: holder[key].as_str()?, holder, targets })
                }));
            }
        }
        fields
    }
}

impl Rebase {
    fn apply(&self, path: &FieldPath, body: &mut Value, policy: &mut Policy) {
        let manifest_wins = self.sources.first() == Some(&Source::New) && path.get(body).is_some();
        match self.r#type {
            RebaseType::Copy if self.sources.contains(&Source::Existing) && !manifest_wins => {
                policy.ignore.push(path.clone());
            }
            RebaseType::Copy => {}
            RebaseType::Remove => path.remove_all(body),
        }
    }
}

fn extend<S, T>(known: &mut impl Extend<T>, section: &Value) -> Result<(), String>
where
    S: DeserializeOwned + IntoIterator<Item = T>,
{
    known.extend(S::deserialize(section).map_err(|error| error.to_string())?);
    Ok(())
}
