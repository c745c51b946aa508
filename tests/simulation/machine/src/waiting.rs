//! Waiting for time and for other threads.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Mutex;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use crate::scheduler::{now, park, thread_waker, wake_at};

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    let (mut future, waker) = (pin!(future), thread_waker());
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(value) => return value,
            Poll::Pending => park(),
        }
    }
}

pub struct Sleep {
    until: Duration,
    is_queued: bool,
}

pub fn sleep(duration: Duration) -> Sleep {
    Sleep { until: now().saturating_add(duration), is_queued: false }
}

impl Future for Sleep {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<()> {
        if self.until <= now() {
            return Poll::Ready(());
        }
        if !std::mem::replace(&mut self.is_queued, true) {
            wake_at(self.until, context.waker().clone());
        }
        Poll::Pending
    }
}

/// `None`: the time ran out first.
pub async fn within<T>(limit: Duration, future: impl Future<Output = T>) -> Option<T> {
    let (mut future, mut limit) = (pin!(future), sleep(limit));
    poll_fn(|context| match future.as_mut().poll(context) {
        Poll::Ready(value) => Poll::Ready(Some(value)),
        Poll::Pending => Pin::new(&mut limit).poll(context).map(|()| None),
    })
    .await
}

/// Tells those who wait that something has changed. The mutex only lets it be `Sync`.
#[derive(Default)]
pub struct Signal(Mutex<Vec<Waker>>);

impl Signal {
    pub const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    pub fn raise(&self) {
        self.0.lock().unwrap().drain(..).for_each(Waker::wake);
    }

    pub fn subscribe(&self, context: &Context) {
        let mut waiters = self.0.lock().unwrap();
        // Not `will_wake`, which may answer by how the program was linked.
        if !waiters.iter().any(|waiter| waiter.data() == context.waker().data()) {
            waiters.push(context.waker().clone());
        }
    }

    /// Looks now and after each raise, until there is a value.
    pub fn until<T>(&self, mut look: impl FnMut() -> Option<T>) -> impl Future<Output = T> {
        poll_fn(move |context| {
            look().map(Poll::Ready).unwrap_or_else(|| {
                self.subscribe(context);
                Poll::Pending
            })
        })
    }
}

pub fn wait_until(signal: &Signal, mut holds: impl FnMut() -> bool) {
    block_on(signal.until(|| holds().then_some(())));
}
