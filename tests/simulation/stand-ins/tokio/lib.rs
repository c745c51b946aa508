//! Tokio's own channels, I/O helpers and macros, on a runtime that runs on the simulated machine.
#![cfg(target_os = "linux")]

pub mod runtime;

pub use runtime::spawn;
pub use tokio::{io, join, pin, select};

pub mod task {
    pub fn spawn_blocking(work: impl FnOnce() + Send + 'static) {
        shoal_simulation_machine::spawn(work);
    }
}

pub mod time {
    use std::time::Duration;

    pub use shoal_simulation_machine::sleep;

    pub struct Elapsed;

    pub async fn timeout<T>(limit: Duration, work: impl Future<Output = T>) -> Result<T, Elapsed> {
        shoal_simulation_machine::within(limit, work).await.ok_or(Elapsed)
    }
}

pub mod sync {
    pub use tokio::sync::*;

    pub mod oneshot {
        use std::pin::Pin;
        use std::task::{Context, Poll};

        use tokio::sync::oneshot as real;
        pub use tokio::sync::oneshot::{Sender, error};

        pub struct Receiver<T>(real::Receiver<T>);

        pub fn channel<T>() -> (Sender<T>, Receiver<T>) {
            let (sender, receiver) = real::channel();
            (sender, Receiver(receiver))
        }

        impl<T> Receiver<T> {
            pub fn blocking_recv(self) -> Result<T, error::RecvError> {
                shoal_simulation_machine::block_on(self.0)
            }
        }

        impl<T> Future for Receiver<T> {
            type Output = Result<T, error::RecvError>;

            fn poll(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Self::Output> {
                Pin::new(&mut self.0).poll(context)
            }
        }
    }
}

/// No signal ever comes. `shoal stop` takes the writer down the same path.
pub mod signal {
    pub mod unix {
        pub struct SignalKind;

        impl SignalKind {
            pub fn terminate() -> Self {
                Self
            }

            pub fn interrupt() -> Self {
                Self
            }
        }

        pub struct Signal;

        impl Signal {
            pub async fn recv(&mut self) -> Option<()> {
                std::future::pending().await
            }
        }

        pub fn signal(_: SignalKind) -> std::io::Result<Signal> {
            Ok(Signal)
        }
    }
}
