//! `std::thread`.

use std::cell::RefCell;
use std::marker::PhantomData;
pub use std::thread::Result;

use shoal_simulation_machine as machine;
pub use shoal_simulation_machine::spend as sleep;

use crate::channel::{Receiver, channel};

pub struct JoinHandle<T>(Receiver<T>);

impl<T> JoinHandle<T> {
    pub fn join(self) -> Result<T> {
        Ok(self.0.recv().expect("a panic ends the run"))
    }
}

pub fn spawn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    let (done, result) = channel();
    machine::spawn(move || drop(done.send(work())));
    JoinHandle(result)
}

pub struct Scope<'env> {
    threads: RefCell<Vec<JoinHandle<()>>>,
    borrows: PhantomData<&'env mut &'env ()>,
}

impl<'env> Scope<'env> {
    pub fn spawn<T: Send + 'env>(&self, work: impl FnOnce() -> T + Send + 'env) -> JoinHandle<T> {
        let (done, result) = channel();
        let work: Box<dyn FnOnce() + Send + 'env> = Box::new(move || drop(done.send(work())));
        // SAFETY: `scope` joins the thread before the borrows end, and a panic never unwinds.
        let work: Box<dyn FnOnce() + Send> = unsafe { std::mem::transmute(work) };
        self.threads.borrow_mut().push(spawn(work));
        JoinHandle(result)
    }
}

pub fn scope<'env, T>(work: impl FnOnce(&Scope<'env>) -> T) -> T {
    let scope = Scope { threads: RefCell::default(), borrows: PhantomData };
    let result = work(&scope);
    scope.threads.take().into_iter().for_each(|thread| drop(thread.join()));
    result
}
