//! Text on its way to a terminal.
//!
//! Everything goes through [`Page::put`], which spells out control characters, so no title, path
//! or output can move the cursor, recolour the screen or pose as another line.

use console::Style;

use crate::model::text;

#[derive(Clone, Copy, PartialEq)]
pub enum Tone {
    Plain,
    Strong,
    Quiet,
    Good,
    Bad,
    Warning,
    Command,
}

pub struct Page {
    text: String,
    colour: bool,
}

impl Page {
    pub fn new(colour: bool) -> Self {
        Self { text: String::new(), colour }
    }

    pub fn put(&mut self, tone: Tone, words: impl std::fmt::Display) -> &mut Self {
        let words = text::printable(&words.to_string()).replace('\n', "\\n");
        let style = Style::new().force_styling(self.colour && !words.is_empty());
        let style = match tone {
            Tone::Plain => style,
            Tone::Strong => style.bold(),
            Tone::Quiet => style.dim(),
            Tone::Good => style.green(),
            Tone::Bad => style.red(),
            Tone::Warning => style.yellow(),
            Tone::Command => style.cyan(),
        };
        self.text += &style.apply_to(words).to_string();
        self
    }

    pub fn plain(&mut self, words: impl std::fmt::Display) -> &mut Self {
        self.put(Tone::Plain, words)
    }

    /// A table's cell: padded to `width`, with a gap after it.
    pub fn cell(&mut self, tone: Tone, words: impl std::fmt::Display, width: usize) -> &mut Self {
        let words = words.to_string();
        let padding = width.saturating_sub(console::measure_text_width(&words)) + 2;
        self.put(tone, words).plain(" ".repeat(padding))
    }

    pub fn end(&mut self) -> &mut Self {
        self.text.truncate(self.text.trim_end_matches(' ').len());
        self.text.push('\n');
        self
    }

    pub fn line(&mut self, tone: Tone, words: impl std::fmt::Display) -> &mut Self {
        self.put(tone, words).end()
    }

    /// An empty line, unless there is one already or the page is empty.
    pub fn gap(&mut self) -> &mut Self {
        if self.text.is_empty() || self.text.ends_with("\n\n") { self } else { self.end() }
    }

    /// Several lines: the first after `label`, and the rest aligned under it.
    pub fn labelled(&mut self, tone: Tone, label: &str, words: &str) -> &mut Self {
        let indent = " ".repeat(console::measure_text_width(label));
        for (at, line) in words.trim_end().split('\n').enumerate() {
            self.put(tone, if at == 0 { label } else { &indent }).line(Tone::Plain, line);
        }
        self
    }

    /// A command's output, set off by a bar.
    pub fn quote(&mut self, indent: &str, output: &str) -> &mut Self {
        for line in output.trim_end().lines() {
            // A progress bar redraws its line; what it last drew is what a terminal would show.
            self.plain(indent).put(Tone::Quiet, "│ ").line(Tone::Plain, line.rsplit('\r').next().unwrap_or(line));
        }
        self
    }

    /// A unified diff.
    pub fn patch(&mut self, patch: &str) -> &mut Self {
        for line in patch.lines().filter(|line| !line.starts_with("index ")) {
            let tone = match line.as_bytes() {
                [b'+', b'+', b'+', b' ', ..] | [b'-', b'-', b'-', b' ', ..] | [b'@' | b'd', ..] => Tone::Quiet,
                [b'+', ..] => Tone::Good,
                [b'-', ..] => Tone::Bad,
                _ => Tone::Plain,
            };
            self.plain("  ").line(tone, line);
        }
        self
    }

    pub fn warning(&mut self, words: &str) -> &mut Self {
        self.labelled(Tone::Warning, "! ", words)
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }
}

/// The width of a column that holds all of these.
pub fn widest(cells: impl IntoIterator<Item = impl AsRef<str>>) -> usize {
    cells.into_iter().map(|cell| console::measure_text_width(cell.as_ref())).max().unwrap_or(0)
}
