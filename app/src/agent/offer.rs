//! The tools that a request offers a model.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::Value;
use turnkeep_ports::ProviderError;
use turnkeep_ports::provider::{CallTerms, ToolCall, ToolDescription, UnfinishedCall};
use turnkeep_ports::tool::{Arguments, TimeLimit, Tool, ToolError, ToolSource, ToolSpec};

/// The tools of one request. Its calls are run by these, whatever their sources have by then.
#[derive(Clone)]
pub(super) struct OfferedTools(Vec<(Arc<ToolSpec>, Arc<dyn Tool>)>);

impl OfferedTools {
    /// These as they are now, and then what `sources` have. Of several with one name, the first is
    /// offered. Whoever gets them in the words of `pinned` gets no fixed tool that has come since.
    pub async fn with_those_of(
        &self,
        sources: &[Arc<dyn ToolSource>],
        pinned: Option<&[ToolDescription]>,
    ) -> (Self, Vec<ProviderError>) {
        let (mut offered, mut failures) = (self.clone(), Vec::new());
        for (spec, tool) in offered.0.iter_mut().filter(|(spec, _)| spec.varies) {
            if let Some(now) = Some(tool.spec()).filter(|now| *now != **spec) {
                *spec = Arc::new(now);
            }
        }
        for offer in join_all(sources.iter().map(|source| source.tools())).await {
            failures.extend(offer.failure);
            offered.add(offer.tools.into_iter().map(|tool| (Arc::new(tool.spec()), tool)));
        }
        let Some(pinned) = pinned else { return (offered, failures) };
        let mut kept = offered.described_as(pinned);
        kept.add(offered.0.into_iter().skip(self.0.len()));
        (kept, failures)
    }

    fn add(&mut self, tools: impl Iterator<Item = (Arc<ToolSpec>, Arc<dyn Tool>)>) {
        for (spec, tool) in tools {
            if self.named(&spec.name).is_none() {
                self.0.push((spec, tool));
            }
        }
    }

    /// Whether a call of the tool may run beside others.
    pub fn only_reads(&self, name: &str) -> bool {
        self.spec(name).is_some_and(|spec| {
            spec.is_read_only && !matches!(spec.time_limit, Some(TimeLimit::MustFinish(_)))
        })
    }

    pub fn specs(&self) -> Vec<ToolSpec> {
        self.0.iter().map(|(spec, _)| ToolSpec::clone(spec)).collect()
    }

    pub fn descriptions(&self) -> Vec<ToolDescription> {
        let describe = |spec: &ToolSpec| ToolDescription {
            name: spec.name.clone(),
            description: spec.description.clone(),
            parameters: spec.parameters.to_string(),
        };
        self.0.iter().map(|(spec, _)| describe(spec)).collect()
    }

    /// Those of these tools that a model was once told of, in the words and the order of then.
    /// Whether one is there at all, and how its calls are treated, is always as it is now.
    fn described_as(&self, earlier: &[ToolDescription]) -> Self {
        let kept = earlier.iter().filter_map(|earlier| {
            let (spec, tool) = self.named(&earlier.name)?;
            let mut spec = ToolSpec::clone(spec);
            spec.description.clone_from(&earlier.description);
            spec.parameters = serde_json::from_str(&earlier.parameters).unwrap_or(spec.parameters);
            Some((Arc::new(spec), Arc::clone(tool)))
        });
        Self(kept.collect())
    }

    pub fn spec(&self, name: &str) -> Option<&ToolSpec> {
        self.named(name).map(|(spec, _)| &**spec)
    }

    pub fn named(&self, name: &str) -> Option<&(Arc<ToolSpec>, Arc<dyn Tool>)> {
        self.0.iter().find(|(spec, _)| spec.name == name)
    }

    pub fn lacks(&self, name: &str) -> ToolError {
        let names: Vec<&str> = self.0.iter().map(|(spec, _)| spec.name.as_str()).collect();
        let offered = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
        ToolError::new(format!("there is no tool `{name}`; the tools are: {offered}"))
    }

    pub fn describe(
        &self,
        UnfinishedCall { name, arguments, key, .. }: &UnfinishedCall,
    ) -> ToolCall {
        let spec = self.named(name).map(|(spec, _)| spec);
        let mut call = ToolCall::new(name, arguments.clone(), self.summary(name, arguments));
        call.terms = Some(CallTerms {
            key: key.clone(),
            is_repeatable: spec.is_some_and(|spec| spec.is_repeatable),
            is_unmasked: spec.is_some_and(|spec| spec.is_unmasked),
            finishes_within: match spec.and_then(|spec| spec.time_limit) {
                Some(TimeLimit::MustFinish(limit)) => limit,
                _ => Duration::ZERO,
            },
        });
        call
    }

    /// A call in one line for a person.
    fn summary(&self, name: &str, arguments: &Arguments) -> String {
        let spec = self.spec(name);
        let declared = spec.and_then(|spec| spec.summary_argument.as_ref());
        match declared.and_then(|argument| arguments.get(argument)?.as_str()) {
            Some(text) if spec.is_some_and(|it| it.summary_has_name) => format!("{name} {text}"),
            Some(text) => text.to_owned(),
            None => format!("{name} {}", Value::Object(arguments.clone())),
        }
    }
}

/// The specs of the latest session's tools. The next one's are most likely equal, and then share them.
#[derive(Default)]
pub(super) struct KnownSpecs(Mutex<Vec<Arc<ToolSpec>>>);

impl KnownSpecs {
    pub fn offer(&self, tools: Vec<Arc<dyn Tool>>) -> OfferedTools {
        let specs: Vec<ToolSpec> = tools.iter().map(|tool| tool.spec()).collect();
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let share =
            |spec| known.iter().find(|it| ***it == spec).cloned().unwrap_or_else(|| Arc::new(spec));
        *known = specs.into_iter().map(share).collect();
        OfferedTools(known.iter().cloned().zip(tools).collect())
    }
}
