//! The `trueup` binary: one module a command, and renderers over what the engine answers.

mod allocator;
mod backends;
mod commands;
mod console;
mod options;
mod progress;
mod render;
mod review;
mod session;
mod signals;

use std::process::ExitCode;

use clap::Parser as _;
use trueup_core::{Fault, Problems};

use crate::commands::{Cli, Exit};

fn main() -> ExitCode {
    allocator::tune();
    std::panic::set_hook(Box::new(report_panic));
    let exit = match Cli::try_parse() {
        Ok(cli) => run(cli).unwrap_or_else(|problems| {
            console::tell(&render::problems::errors(&problems.0));
            Exit::Failed
        }),
        Err(usage) => {
            _ = usage.print();
            // clap's own status for a usage error is 2, which would read as drift.
            if usage.use_stderr() { Exit::Failed } else { Exit::Done }
        }
    };
    ExitCode::from(exit as u8)
}

fn run(cli: Cli) -> Result<Exit, Problems> {
    // Commands run on this thread. The one worker drives connections and renews the lock, whatever this one does.
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
    let runtime = runtime.map_err(|error| Fault::new(format!("cannot start: {error}")))?;
    let exit = runtime.block_on(cli.run());
    // A prompt that was interrupted is still waiting for its line.
    runtime.shutdown_background();
    exit
}

/// A panic's message may quote the data at hand, so only one that is a literal in the source is shown.
fn report_panic(panic: &std::panic::PanicHookInfo<'_>) {
    let place = panic.location().map_or_default(ToString::to_string);
    let message = panic.payload().downcast_ref::<&'static str>().unwrap_or(&"message withheld");
    let fault = Fault::new(format!("trueup panicked at {place}: {message}")).hint("this is a bug: please report it");
    console::tell(&render::problems::errors(&[fault.into()]));
}
