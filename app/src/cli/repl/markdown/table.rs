//! A table, in columns where they fit.

use super::inline;
use crate::cli::repl::text::{BOLD, DIM, Line, PLAIN, Style};

const GAP: usize = 2;
const NARROWEST: usize = 6;

pub(super) fn render(source: &[String], base: Style, width: usize) -> Vec<Line> {
    let is_divider = |row: &str| row.contains('-') && row.chars().all(|c| "|-: \t".contains(c));
    let has_heading = source.get(1).is_some_and(|row| is_divider(row));
    let mut rows: Vec<Vec<Line>> = Vec::new();
    for (place, row) in source.iter().enumerate().filter(|(place, _)| !has_heading || *place != 1) {
        let style = if has_heading && place == 0 { base | BOLD } else { base };
        rows.push(cells(row).iter().map(|cell| inline::render(cell.trim(), style)).collect());
    }
    let widest =
        |column: usize| rows.iter().filter_map(|row| row.get(column)).map(Line::width).max();
    let Some(widths) = fitted((0..).map_while(widest).collect(), width) else {
        return rows.iter().flat_map(|row| joined(row).wrapped(width, GAP)).collect();
    };
    let marks = source.get(1).filter(|_| has_heading).map(|row| cells(row)).unwrap_or_default();
    let mut lines = Vec::new();
    for (place, row) in rows.iter().enumerate() {
        lines.extend(in_columns(row, &widths, &marks));
        if has_heading && place == 0 {
            let rules: Vec<String> = widths.iter().map(|width| "─".repeat(*width)).collect();
            lines.push(Line::new(DIM, &rules.join(&" ".repeat(GAP))));
        }
    }
    lines
}

/// The widest columns give way, until the table fits or they would be too narrow to read.
fn fitted(widths: Vec<usize>, room: usize) -> Option<Vec<usize>> {
    let total = |most: usize| widths.iter().map(|width| most.min(*width) + GAP).sum::<usize>();
    let widest = widths.iter().copied().max().unwrap_or(0).min(room).max(NARROWEST);
    let most = (NARROWEST..=widest).rev().find(|most| total(*most) <= room + GAP)?;
    Some(widths.iter().map(|width| most.min(*width)).collect())
}

/// `marks` are the divider's cells, whose colons say how a column is aligned.
fn in_columns(row: &[Line], widths: &[usize], marks: &[String]) -> Vec<Line> {
    let cells: Vec<Vec<Line>> =
        row.iter().zip(widths).map(|(cell, width)| cell.wrapped((*width).max(1), 0)).collect();
    let line_at = |depth: usize| {
        let (mut line, mut owed) = (Line::default(), 0);
        for (column, (cell, width)) in cells.iter().zip(widths).enumerate() {
            let part = cell.get(depth).cloned().unwrap_or_default();
            let spare = width.saturating_sub(part.width());
            let before = match marks.get(column).map(|it| it.trim()).filter(|it| it.ends_with(':'))
            {
                Some(mark) if mark.starts_with(':') => spare / 2,
                Some(_) => spare,
                None => 0,
            };
            owed += before;
            if !part.is_empty() {
                line.push(PLAIN, &" ".repeat(std::mem::take(&mut owed)));
                line.append(&part);
            }
            owed += spare - before + GAP;
        }
        line
    };
    (0..cells.iter().map(Vec::len).max().unwrap_or(0)).map(line_at).collect()
}

fn cells(row: &str) -> Vec<String> {
    let mut cells = vec![String::new()];
    for piece in row.trim().split_inclusive('|').skip(1) {
        let (text, ends_cell) = match (piece.strip_suffix("\\|"), piece.strip_suffix('|')) {
            (Some(text), _) => (format!("{text}|"), false),
            (None, text) => (text.unwrap_or(piece).to_owned(), text.is_some()),
        };
        if let Some(cell) = cells.last_mut() {
            cell.push_str(&text);
        }
        cells.extend(ends_cell.then(String::new));
    }
    cells.pop_if(|last| last.is_empty());
    cells
}

fn joined(cells: &[Line]) -> Line {
    let mut line = Line::default();
    for (column, cell) in cells.iter().enumerate() {
        line.append(cell);
        if column + 1 < cells.len() {
            line.push(DIM, " │ ");
        }
    }
    line
}
