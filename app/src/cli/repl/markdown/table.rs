//! A table, in columns where they fit.

use super::inline;
use crate::cli::repl::text::{BOLD, DIM, Line, PLAIN, Style};

const GAP: usize = 2;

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
    let widths: Vec<usize> = (0..).map_while(widest).collect();
    if widths.iter().map(|width| width + GAP).sum::<usize>() > width + GAP {
        return rows
            .iter()
            .flat_map(|row| joined(row, |_, _| Line::new(DIM, " │ ")).wrapped(width, GAP))
            .collect();
    }
    let padding = |column: usize, cell: &Line| {
        let room = widths.get(column).map_or(0, |width| width + GAP - cell.width());
        Line::new(PLAIN, &" ".repeat(room))
    };
    let mut lines: Vec<Line> = rows.iter().map(|row| joined(row, padding)).collect();
    if has_heading {
        let rules: Vec<String> = widths.iter().map(|width| "─".repeat(*width)).collect();
        lines.insert(1, Line::new(DIM, &rules.join(&" ".repeat(GAP))));
    }
    lines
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

fn joined(cells: &[Line], after: impl Fn(usize, &Line) -> Line) -> Line {
    let mut line = Line::default();
    for (column, cell) in cells.iter().enumerate() {
        line.append(cell);
        if column + 1 < cells.len() {
            line.append(&after(column, cell));
        }
    }
    line
}
