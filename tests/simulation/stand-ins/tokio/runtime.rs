//! A current-thread runtime for each process. As in tokio's, tasks run in the order that they were woken.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::future::poll_fn;
use std::io;
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex};
use std::task::{Context, Wake, Waker};

use shoal_simulation_machine::{self as machine, Pid, Signal};

#[derive(Default)]
struct Queue {
    woken: Mutex<VecDeque<Arc<Task>>>,
    changed: Signal,
}

thread_local! {
    static QUEUES: &'static RefCell<BTreeMap<Pid, &'static Queue>> = Box::leak(Box::default());
}

fn queue() -> &'static Queue {
    QUEUES.with(|all| {
        *all.borrow_mut().entry(machine::this_process()).or_insert_with(|| Box::leak(Box::default()))
    })
}

type Work = Pin<Box<dyn Future<Output = ()> + Send>>;

struct Task {
    future: Mutex<Option<Work>>,
    queue: &'static Queue,
}

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        let mut woken = self.queue.woken.lock().unwrap();
        if !woken.iter().any(|other| Arc::ptr_eq(other, &self)) {
            self.queue.changed.raise();
            woken.push_back(self);
        }
    }
}

impl Task {
    fn run(self: Arc<Self>) {
        let waker = Waker::from(self.clone());
        let mut future = self.future.lock().unwrap();
        future.take_if(|future| future.as_mut().poll(&mut Context::from_waker(&waker)).is_ready());
    }
}

/// The task goes on without it.
pub struct JoinHandle(#[expect(dead_code)] Arc<Task>);

pub fn spawn(future: impl Future<Output = ()> + Send + 'static) -> JoinHandle {
    let task = Arc::new(Task { future: Mutex::new(Some(Box::pin(future))), queue: queue() });
    task.wake_by_ref();
    JoinHandle(task)
}

pub struct Builder;

impl Builder {
    pub fn new_current_thread() -> Self {
        Self
    }

    pub fn enable_all(self) -> Self {
        self
    }

    pub fn max_blocking_threads(self, _: usize) -> Self {
        self
    }

    pub fn build(self) -> io::Result<Runtime> {
        Ok(Runtime)
    }
}

pub struct Runtime;

impl Runtime {
    pub fn enter(&self) -> &Self {
        self
    }

    pub fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        let (mut future, queue) = (pin!(future), queue());
        let next = || queue.woken.lock().unwrap().pop_front();
        machine::block_on(poll_fn(|context| {
            loop {
                // After the tasks too, since one that waited for a lock may have used up this thread's waking.
                let polled = future.as_mut().poll(context);
                if polled.is_ready() || queue.woken.lock().unwrap().is_empty() {
                    queue.changed.subscribe(context);
                    return polled;
                }
                std::iter::from_fn(next).for_each(Task::run);
            }
        }))
    }
}
