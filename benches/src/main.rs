//! The program that `cargo xtask bench` runs.

use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    match ws_bench::run(&ws_bench::Options::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
