//! Errors, drawn by miette. This is the only place that prints one.

use std::fmt::{self, Display};
use std::sync::Arc;

use miette::{Diagnostic, GraphicalReportHandler, GraphicalTheme, LabeledSpan, NamedSource, SourceCode};

use crate::error::{Error, FileProblems};
use crate::model::text;

/// A line longer than this is named by its number and not drawn.
const LONGEST_LINE: usize = 400;

#[derive(Debug)]
struct Drawn {
    message: String,
    help: Option<String>,
    place: Option<(Arc<NamedSource<String>>, LabeledSpan)>,
}

impl Display for Drawn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&text::printable(&self.message))
    }
}

impl std::error::Error for Drawn {}

impl Diagnostic for Drawn {
    fn help(&self) -> Option<Box<dyn Display + '_>> {
        Some(Box::new(text::printable(self.help.as_ref()?)))
    }

    fn source_code(&self) -> Option<&dyn SourceCode> {
        Some(&*self.place.as_ref()?.0)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        Some(Box::new(std::iter::once(self.place.as_ref()?.1.clone())))
    }
}

pub fn render(error: &Error, command: Option<String>) -> String {
    let theme =
        if console::colors_enabled_stderr() { GraphicalTheme::unicode() } else { GraphicalTheme::unicode_nocolor() };
    // A wrapped command could not be pasted.
    let handler = GraphicalReportHandler::new_themed(theme).with_wrap_lines(false).with_context_lines(1);
    let help = [error.help.clone(), command].into_iter().flatten().reduce(|help, command| format!("{help}\n{command}"));
    let summary = Drawn { message: error.message.clone(), help, place: None };
    let mut output = String::new();
    for drawn in error.file.iter().flat_map(|file| problems(file)).chain([summary]) {
        let _ = handler.render_report(&mut output, &drawn);
        output = format!("{}\n\n", output.trim_end());
    }
    format!("{}\n", output.trim_end())
}

fn problems(file: &FileProblems) -> Vec<Drawn> {
    // Masking byte for byte keeps the offsets right.
    let mask = |c: char| if text::is_hidden(c) { "?".repeat(c.len_utf8()) } else { c.to_string() };
    let shown: String = file.text.chars().map(mask).collect();
    let source = Arc::new(NamedSource::new(text::printable(&file.name), shown));
    let draw = |problem: &crate::error::Problem| {
        let start = problem.span.start;
        let line = file.line_of(problem) - 1;
        let on_its_line = file.text[problem.span.clone()].find('\n').unwrap_or(problem.span.len());
        let fits = file.text.lines().skip(line.saturating_sub(1)).take(3).all(|line| line.len() <= LONGEST_LINE);
        let drawn = fits && !file.text.is_empty();
        Drawn {
            message: if drawn {
                problem.message.clone()
            } else {
                format!("{}:{}: {}", file.name, line + 1, problem.message)
            },
            help: problem.help.clone(),
            place: drawn.then(|| (source.clone(), LabeledSpan::new_primary_with_span(None, (start, on_its_line)))),
        }
    };
    file.problems.iter().map(draw).collect()
}
