//! What every page has around its content.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::export::digest::Table;
use crate::export::text::printable;

/// The page may load nothing and send nothing, whatever ends up in it.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";

pub fn page(title: &str, content: &Markup, script: Option<&'static str>) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="referrer" content="no-referrer";
                link rel="icon" href="data:,";
                title { (printable(title)) " · slotscope" }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                main { (content) }
                footer { "slotscope " (env!("CARGO_PKG_VERSION")) }
                @if let Some(script) = script { script { (PreEscaped(script)) } }
            }
        }
    };
    page.into_string()
}

pub fn table(table: &Table) -> Markup {
    html! {
        @if !table.rows.is_empty() {
            h2 { (printable(&table.title)) }
            div.scroll { table.short-then-text {
                thead { tr { @for name in table.header { th { (name) } } } }
                tbody { @for row in &table.rows { tr { @for cell in row { td { (printable(cell)) } } } } }
            } }
        }
    }
}
