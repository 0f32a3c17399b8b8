use std::path::PathBuf;

use crate::cli::Finish;
use crate::cli::ui::Ui;
use crate::error::{Error, Result};
use crate::model::Usage;
use crate::worker::tools::Tools;
use crate::worker::{Line, Request, mcp};

/// For a worker or a step: reach the runner
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git mission worker ask \"Commas or semicolons?\"")]
pub struct Args {
    #[command(subcommand)]
    call: Call,
}

#[derive(clap::Subcommand)]
enum Call {
    /// Ask a person, wait, and print the answer
    ///
    /// If they skip the question, nothing is printed. The step's time limits stand still meanwhile.
    #[command(after_help = "Example:\n  zone=$(git mission worker ask \"Which time zone?\")")]
    Ask {
        /// The question, with what it takes to answer it
        #[arg(required = true)]
        question: Vec<String>,
    },
    /// Add to what this run has used
    #[command(
        after_help = "Example:\n  git mission worker usage --tokens 5200 --usd 0.04",
        arg_required_else_help = true
    )]
    Usage {
        /// Model tokens
        #[arg(long, value_name = "N")]
        tokens: Option<u64>,
        /// US dollars
        #[arg(long, value_name = "X", value_parser = dollars)]
        usd: Option<f64>,
    },
    /// Serve an agent its tools over MCP. The runner has the agent start this
    #[command(hide = true)]
    Mcp,
}

fn dollars(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|usd| (0.0..1e9).contains(usd)).ok_or("give a number, such as 0.04")
}

pub fn run(ui: &Ui, args: Args) -> Result<Finish> {
    let (Some(socket), Ok(token)) = (std::env::var_os(Line::SOCKET), std::env::var(Line::TOKEN)) else {
        return Err(
            Error::new("only a running worker or step can call its runner").help("this is for use in their commands")
        );
    };
    let line = Line { socket: socket.into(), token };
    match args.call {
        Call::Usage { tokens, usd } => drop(line.call(Request::Usage(Usage::new(tokens.unwrap_or(0), usd)))?),
        Call::Mcp => {
            let path = |name| std::env::var_os(name).map(PathBuf::from);
            mcp::serve(Tools {
                line,
                prompt: path("MISSION_PROMPT").unwrap_or_default(),
                output: path("MISSION_OUTPUT"),
            })?
        }
        Call::Ask { question } => match line.call(Request::Ask(question.join(" ")))? {
            Some(answer) => ui.print(&(answer + "\n"))?,
            None => ui.comment(|page| _ = page.warning("no answer will be given; use your own judgement")),
        },
    }
    Ok(Finish::Done)
}
