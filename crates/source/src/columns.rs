//! Tables for a terminal.

use std::fmt::Write;

/// One very long cell must not pad every other line.
const WIDEST: usize = 100;

/// Lines of cells as aligned text. `numeric` columns are aligned to the right.
pub fn aligned(lines: &[Vec<String>], numeric: &[usize]) -> String {
    let mut widths = vec![0; lines.first().map_or(0, Vec::len)];
    for line in lines {
        for (width, cell) in widths.iter_mut().zip(line) {
            *width = cell.chars().count().min(WIDEST).max(*width);
        }
    }
    let mut text = String::new();
    for line in lines {
        for (column, (cell, width)) in line.iter().zip(&widths).enumerate() {
            // A config's text must not drive the terminal.
            let cell = cell.replace(char::is_control, "\u{fffd}");
            let gap = " ".repeat(width.saturating_sub(cell.chars().count()));
            let _ = match numeric.contains(&column) {
                true => write!(text, "{gap}{cell}  "),
                false => write!(text, "{cell}{gap}  "),
            };
        }
        text.truncate(text.trim_end_matches(' ').len());
        text.push('\n');
    }
    text
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_very_long_cell_pads_the_other_lines_only_so_far() {
        let long = "x".repeat(500);
        let lines = ["a", &long].map(|first| vec![first.to_owned(), "b".to_owned()]);
        let expected = format!("{:100}  b\n{long}  b\n", "a");
        assert_eq!(super::aligned(&lines, &[]), expected);
    }
}
