//! The `shoal` command: reads its arguments, runs the component, and prints what that says.

mod arguments;
mod component;
mod connection;
mod delegation;
mod driver;
mod mail;
mod mcp;
mod setup;

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use clap::Parser;
use wasmtime::{Result, format_err};

use arguments::{Arguments, Command, Decision, Listing};
use component::api::commands::{Choice, DiffSubject, Holder, Invocation, LogQuery, RestoreRequest, Style};
use component::api::runtime::Ticket;
use driver::Driver;

fn invocation(listing: Listing) -> Result<Invocation> {
    let directory = shoal_local::real_path(&std::env::current_dir()?)?.into_os_string().into_string();
    let colour = io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    Ok(Invocation {
        directory: directory.map_err(|path| format_err!("the current directory, {path:?}, is not UTF-8"))?,
        style: match (listing.json, colour) {
            (true, _) => Style::Json,
            (false, true) => Style::Colour,
            (false, false) => Style::Plain,
        },
    })
}

fn choice(Decision { keep, before, intended }: Decision) -> Option<Choice> {
    keep.then_some(Choice::Keep).or(before.then_some(Choice::Before)).or(intended.then_some(Choice::Intended))
}

fn print(text: &str) -> Result<()> {
    let mut stdout = io::stdout();
    Ok(stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush())?)
}

/// Ends only with an error, or with the process.
fn follow_log(driver: &mut Driver, invocation: &Invocation, query: &LogQuery) -> Result<()> {
    let mut cursor = None;
    loop {
        let mail = driver.api.shoal_client_mail_commands();
        let ticket = mail.call_follow_log(&mut driver.store, invocation, query, cursor.as_deref())?;
        driver.finish(ticket)?;
        let stretch = driver.api.shoal_client_mail_commands().call_take_stretch(&mut driver.store, ticket)?;
        let stretch = stretch.map_err(|failure| format_err!("{}", failure.message))?;
        print(&stretch.text)?;
        cursor = Some(stretch.cursor);
    }
}

fn print_repair(driver: &mut Driver, ticket: Ticket) -> Result<()> {
    driver.finish(ticket)?;
    let repair = driver.api.shoal_client_commands().call_take_repair(&mut driver.store, ticket)?;
    let repair = repair.map_err(|failure| format_err!("{}", failure.message))?;
    print(&repair.text)?;
    if repair.complete { Ok(()) } else { Err(format_err!("some files were left, as listed")) }
}

fn run(command: Command) -> Result<()> {
    match command {
        Command::Mcp(options) => return mcp::serve(options),
        Command::Setup(command) => return setup::run(command),
        _ => {}
    }
    // The process is about to exit, which frees it all sooner.
    let driver = Box::leak(Box::new(Driver::new()?));
    let (commands, store) = (driver.api.shoal_client_commands(), &mut driver.store);
    let here = || invocation(Listing::default());
    let ticket = match command {
        Command::Status(listing) => commands.call_status(store, &invocation(listing)?),
        Command::Mail(command) => return mail::run(driver, command),
        Command::Log { path, session, limit, follow: true, listing } => {
            return follow_log(driver, &invocation(listing)?, &LogQuery { path, session, limit });
        }
        Command::Log { path, session, limit, follow: false, listing } => {
            commands.call_log(store, &invocation(listing)?, &LogQuery { path, session, limit })
        }
        Command::Diff { change, session } => {
            let subject = change.map(DiffSubject::Change).or(session.map(DiffSubject::Session));
            commands.call_diff(
                store,
                &here()?,
                &subject.unwrap_or(DiffSubject::Newest),
                io::stdout().is_terminal(),
            )
        }
        Command::Restore { path, change, force, listing } => {
            let ticket = commands.call_restore(
                store,
                &invocation(listing)?,
                &RestoreRequest { path, change, force },
            )?;
            return print_repair(driver, ticket);
        }
        Command::Undo { session, listing } => {
            let ticket = commands.call_undo(store, &invocation(listing)?, &session)?;
            return print_repair(driver, ticket);
        }
        Command::Release(holder) => {
            let holder = holder.session.map(Holder::Session).or(holder.path.map(Holder::Path));
            commands.call_release(store, &here()?, &holder.expect("clap requires one"))
        }
        Command::Recover { path, decision, listing } => {
            commands.call_recover(store, &invocation(listing)?, path.as_deref(), choice(decision))
        }
        Command::Forget { path } => commands.call_forget(store, &here()?, &path),
        Command::Client(group) => delegation::client(driver, group),
        Command::Task(group) => delegation::task(driver, group),
        Command::Mcp(_) | Command::Setup(_) => unreachable!("they need no driver from here"),
        Command::Stop => commands.call_stop(store),
    }?;
    print(&driver.text(ticket)?)
}

fn main() -> ExitCode {
    let Err(error) = run(Arguments::parse().command) else { return ExitCode::SUCCESS };
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    eprintln!("shoal: {error:#}");
    ExitCode::FAILURE
}
