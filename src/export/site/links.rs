//! Addresses. All are relative, so that the pages work under any path of a proxy.

use maud::{Markup, html};
use url::form_urlencoded::Serializer;

use crate::export::digest::pipeline_name;
use crate::export::html::page::linked;
use crate::model::{Pipeline, RunId};

/// No branch of git can have this name.
pub const ALL_BRANCHES: &str = "*";

/// Where a page is.
pub struct Address {
    /// Without the first slash.
    pub path: String,
    pub query: Vec<(String, String)>,
}

fn labels(Pipeline { repo, suite, variant }: &Pipeline) -> [(&str, &str); 3] {
    [
        ("repo", repo.as_deref().unwrap_or_default()),
        ("suite", suite),
        ("variant", variant.as_deref().unwrap_or_default()),
    ]
}

impl Address {
    /// The value of a parameter.
    pub fn get(&self, wanted: &str) -> Option<&str> {
        self.pairs().find(|&(name, _)| name == wanted).map(|(_, value)| value)
    }

    pub(super) fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.query.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub(super) fn to(&self, path: &str, query: &[(&str, &str)]) -> String {
        let root = if self.path.contains('/') { "../".repeat(self.path.matches('/').count()) } else { "./".into() };
        let query = Serializer::new(String::new()).extend_pairs(query).finish();
        format!("{root}{path}{}{query}", if query.is_empty() { "" } else { "?" })
    }

    /// This page without some parameters, and with others.
    pub(super) fn changed(&self, without: &[&str], with: &[(&str, &str)]) -> String {
        let kept = self.pairs().filter(|(name, _)| !without.contains(name) && with.iter().all(|(new, _)| new != name));
        self.to(&self.path, &Vec::from_iter(kept.chain(with.iter().copied())))
    }

    pub(super) fn as_json(&self) -> String {
        let path = if self.path.is_empty() { "pipelines" } else { &self.path };
        self.to(&format!("api/v1/{path}"), &Vec::from_iter(self.pairs()))
    }

    /// A page, narrowed to one pipeline.
    pub(super) fn within(&self, path: &str, pipeline: &Pipeline, more: &[(&str, &str)]) -> String {
        self.to(path, &[&labels(pipeline), more].concat())
    }

    pub(super) fn pipeline_link(&self, pipeline: &Pipeline) -> Markup {
        linked(&pipeline_name(pipeline), Some(self.within("pipeline", pipeline, &[])))
    }

    pub(super) fn build(&self, run_id: RunId) -> String {
        self.to(&format!("builds/{run_id}"), &[])
    }

    pub(super) fn run(&self, run_id: RunId) -> String {
        self.to(&format!("runs/{run_id}"), &[])
    }

    /// The id comes last, so that a script can add one to the address of an empty one.
    pub(super) fn test(&self, pipeline: &Pipeline, id: &str) -> String {
        self.within("tests", pipeline, &[("days", "90"), ("id", id)])
    }

    /// Keeps this page's other parameters in a form that sets these.
    pub(super) fn hidden_fields(&self, set_by_the_form: &[&str]) -> Markup {
        html! { @for (name, value) in self.pairs().filter(|(name, _)| !set_by_the_form.contains(name)) {
            input type="hidden" name=(name) value=(value);
        } }
    }

    pub(super) fn date_fields(&self) -> Markup {
        html! { @for (name, label) in [("since", "From"), ("until", "Before")] {
            // A date field would drop the time of day, which a zoomed range has.
            @let is_a_date = self.get(name).is_none_or(|time| time.len() == 10 && time.contains('-'));
            label { (label) input type=(if is_a_date { "date" } else { "text" }) name=(name) value=[self.get(name)]; }
        } }
    }

    /// Links to the same page over the usual numbers of days.
    pub(super) fn ranges(&self, shown: Option<u32>) -> Markup {
        html! { @for (days, name) in [(1, "Day"), (7, "Week"), (30, "Month"), (90, "Quarter"), (365, "Year")] {
            a href=(self.changed(&["since", "until"], &[("days", &days.to_string())])) aria-current=[(shown == Some(days)).then_some("true")] { (name) }
        } }
    }
}
