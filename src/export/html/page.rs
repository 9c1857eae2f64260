//! What every page has around its content, and the parts that most have in it.

use maud::{DOCTYPE, Markup, PreEscaped, html};
use serde::Serialize;

use crate::export::digest::{Headline, Table};
use crate::export::text::printable;

/// A page may load nothing and send nothing, whatever ends up in it.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";
/// One of the server's may ask that server for itself again.
const OF_A_SERVER: &str = "; connect-src 'self'; form-action 'self'";

/// What a server puts above and below a page.
pub struct Frame {
    pub header: Markup,
    pub footer: Markup,
}

pub fn page(title: &str, content: &Markup, scripts: &[&'static str], frame: Option<Frame>) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content={ (POLICY) @if frame.is_some() { (OF_A_SERVER) } };
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="referrer" content="no-referrer";
                link rel="icon" href="data:,";
                title { (printable(title)) " · slotscope" }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                @if let Some(frame) = &frame { header { (frame.header) } }
                main { (content) }
                footer { "slotscope " (env!("CARGO_PKG_VERSION")) @if let Some(frame) = &frame { (frame.footer) } }
                @if !scripts.is_empty() { script {
                    @for script in [include_str!("common.js")].iter().chain(scripts) { (PreEscaped(script)) }
                } }
            }
        }
    };
    page.into_string()
}

/// JSON that is safe inside a `script` element.
pub fn embeddable(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("numbers and text always serialise").replace('<', "\\u003c")
}

/// Users' text, as a link if it leads somewhere.
pub fn linked(text: &str, address: Option<String>) -> Markup {
    html! { @if let Some(address) = address { a href=(address) { (printable(text)) } } @else { (printable(text)) } }
}

/// A table whose first column names each row. On a phone the other cells follow that name, each with its heading.
pub fn rows(header: &[&str], rows: impl IntoIterator<Item = Vec<Markup>>) -> Markup {
    html! {
        table {
            thead { tr { @for name in header { th { (name) } } } }
            tbody { @for row in rows { tr {
                @for (cell, name) in row.into_iter().zip(header) { td data-name=(name) { (cell) } }
            } } }
        }
    }
}

/// A row of those: its name, and then plain text.
pub fn row(name: Markup, cells: impl IntoIterator<Item = String>) -> Vec<Markup> {
    [name].into_iter().chain(cells.into_iter().map(|cell| html! { (printable(&cell)) })).collect()
}

pub fn table(table: &Table) -> Markup {
    html! { @if !table.rows.is_empty() { h2 { (printable(&table.title)) } (linked_rows(table, |_| None)) } }
}

/// A table under a lesser heading. `address` is given each row's number.
pub fn linked_table(table: &Table, address: impl Fn(usize) -> Option<String>) -> Markup {
    html! { @if !table.rows.is_empty() { h3 { (printable(&table.title)) } (linked_rows(table, address)) } }
}

/// The same without its heading.
pub fn linked_rows(table: &Table, address: impl Fn(usize) -> Option<String>) -> Markup {
    let mut header = table.header.to_vec();
    header.rotate_right(1);
    let name_first = table.rows.iter().enumerate().filter_map(|(number, cells)| {
        let (name, others) = cells.split_last()?;
        Some(row(linked(name, address(number)), others.iter().cloned()))
    });
    rows(&header, name_first)
}

pub fn tiles(headlines: impl IntoIterator<Item = Headline>) -> Markup {
    html! {
        dl.figures { @for Headline { name, value, details } in headlines {
            div { dt { (name) } dd { b { (value) } @for detail in &details { p { (detail) } } } }
        } }
    }
}

/// Each key is the class of its mark, and what that stands for.
pub fn legend(keys: &[(&str, &str)]) -> Markup {
    html! { p.legend { @for (class, name) in keys { span { i class=(class) {} (name) } } } }
}
