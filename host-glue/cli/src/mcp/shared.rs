//! Lets many requests use the component at once. The driver runs on a thread of its own.

use std::collections::HashMap;
use std::sync::mpsc;

use tokio::sync::oneshot;
use wasmtime::Result;

use crate::component::api::runtime::{Failure, Ticket};
use crate::component::{Instance, Shoal};
use crate::driver::{Bell, Driver};

type Job = Box<dyn FnOnce(&mut Driver, &mut Takers) -> Result<()> + Send>;
type Takers = HashMap<Ticket, Box<dyn FnOnce(&mut Driver) -> Result<()>>>;

pub trait Start: FnOnce(&Shoal, &mut Instance) -> Result<Ticket> + Send + 'static {}
impl<F: FnOnce(&Shoal, &mut Instance) -> Result<Ticket> + Send + 'static> Start for F {}

#[derive(Clone)]
pub struct SharedDriver {
    jobs: mpsc::Sender<Job>,
    bell: Bell,
}

/// Cancels work whose request was dropped. Cancelling finished work does nothing.
struct Wanted<'a>(&'a SharedDriver, oneshot::Receiver<Ticket>);

impl Drop for Wanted<'_> {
    fn drop(&mut self) {
        let mut started = std::mem::replace(&mut self.1, oneshot::channel().1);
        self.0.submit(move |Driver { api, store, .. }, _| {
            started.try_recv().map_or(Ok(()), |ticket| api.shoal_client_runtime().call_cancel(store, ticket))
        });
    }
}

impl SharedDriver {
    /// If the component traps the process exits, and the MCP client starts another.
    pub fn spawn(driver: Driver) -> Self {
        let ((jobs, queued), bell) = (mpsc::channel(), driver.bell());
        std::thread::spawn(move || {
            let Err(error) = drive(driver, &queued);
            eprintln!("shoal: {error:#}");
            std::process::exit(1)
        });
        Self { jobs, bell }
    }

    fn submit(&self, job: impl FnOnce(&mut Driver, &mut Takers) -> Result<()> + Send + 'static) {
        let _ = self.jobs.send(Box::new(job));
        self.bell.ring();
    }

    /// Starts work, and gives its result.
    pub async fn run<T: Send + 'static>(
        &self,
        start: impl Start,
        take: fn(&Shoal, &mut Instance, Ticket) -> Result<T>,
    ) -> T {
        let ((done, result), (started, ticket)) = (oneshot::channel(), oneshot::channel());
        self.submit(move |driver, takers| {
            let ticket = start(&driver.api, &mut driver.store)?;
            let _ = started.send(ticket);
            let take = move |driver: &mut Driver| {
                let _ = done.send(take(&driver.api, &mut driver.store, ticket)?);
                Ok(())
            };
            takers.insert(ticket, Box::new(take));
            Ok(())
        });
        let _wanted = Wanted(self, ticket);
        match result.await {
            Ok(value) => value,
            // The driver's thread has failed, and is ending the process.
            Err(_) => std::future::pending().await,
        }
    }

    pub async fn text(&self, start: impl Start) -> Result<String, Failure> {
        self.run(start, |api, store, ticket| api.shoal_client_runtime().call_take_text(store, ticket)).await
    }

    /// For work whose failure only informs.
    pub async fn done(&self, start: impl Start) {
        let _ = self
            .run(start, |api, store, ticket| api.shoal_client_runtime().call_take_done(store, ticket))
            .await;
    }
}

fn drive(mut driver: Driver, queued: &mpsc::Receiver<Job>) -> Result<std::convert::Infallible> {
    let mut takers = Takers::new();
    loop {
        queued.try_iter().try_for_each(|job| job(&mut driver, &mut takers))?;
        for ticket in driver.advance()? {
            takers.remove(&ticket).map_or(Ok(()), |take| take(&mut driver))?;
        }
        driver.wait()?;
    }
}
