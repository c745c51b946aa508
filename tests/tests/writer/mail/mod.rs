//! Mail, waking, grants and the event stream.

mod admission;
mod feed;
mod grants;
mod peers;
mod sending;

use std::ops::Range;

use shoal_tests::Agent;
use shoal_wire::Refusal;
use shoal_wire::mail::{
    Confirm, Delivery, Fetch, Queue, ReadMail, Receipt, Reconcile, Reconciled, Record, Send, SendAs, Sent,
};
use shoal_wire::peers::{Access, Mode, PersonAct, Standing, Target, Viewer};

const DAY_MS: i64 = 86_400_000;

fn target(reference: &str, mode: Mode) -> Target {
    Target { reference: reference.into(), mode }
}

fn receipt(message: &str, bytes: Range<usize>) -> Receipt {
    Receipt { message: message.into(), start: bytes.start, end: bytes.end, unlogged: false }
}

pub fn texts(records: &[Record]) -> Vec<&str> {
    records.iter().map(|record| record.text.as_str()).collect()
}

/// Short forms for the calls of mail.
pub trait Mailer {
    fn viewer(&self) -> Viewer;
    /// With a key of its own.
    fn letter(&self, to: &str, text: &str) -> Send;
    fn try_mail(&mut self, to: &str, text: &str) -> Result<Sent, Refusal>;
    /// Gives the message's id.
    fn mail(&mut self, to: &str, text: &str) -> String;
    fn fetch(&mut self, text_bytes: usize) -> Vec<Record>;
    fn confirm(&mut self, receipts: &[Receipt]) -> Result<Queue, Refusal>;
    /// Fetches and confirms all that waits.
    fn admit(&mut self) -> Vec<Record>;
    fn reconcile(&mut self, logged: &[Receipt]) -> Reconciled;
    fn look_at(&mut self, message: &str) -> Result<Record, Refusal>;
    fn delivery(&mut self, message: &str) -> Delivery;
    fn stand(&mut self, act: Option<PersonAct>);
}

impl Mailer for Agent {
    fn viewer(&self) -> Viewer {
        Viewer::Session(self.id.clone())
    }

    fn letter(&self, to: &str, text: &str) -> Send {
        Send {
            from: SendAs::Session(self.id.clone()),
            key: Agent::fresh_operation().call,
            to: target(to, Mode::Auto),
            text: text.into(),
            wake: true,
            in_reply_to: None,
            related_paths: Vec::new(),
        }
    }

    fn try_mail(&mut self, to: &str, text: &str) -> Result<Sent, Refusal> {
        let letter = self.letter(to, text);
        self.call(letter).map(|mut sent| sent.remove(0))
    }

    fn mail(&mut self, to: &str, text: &str) -> String {
        self.try_mail(to, text).unwrap().message
    }

    fn fetch(&mut self, text_bytes: usize) -> Vec<Record> {
        let session = self.id.clone();
        self.call(Fetch { session, receipts: Vec::new(), text_bytes }).unwrap().records
    }

    fn confirm(&mut self, receipts: &[Receipt]) -> Result<Queue, Refusal> {
        let session = self.id.clone();
        self.call(Confirm { session, receipts: receipts.into(), withdraw: true })
    }

    fn admit(&mut self) -> Vec<Record> {
        let records = self.fetch(usize::MAX);
        let receipts: Vec<_> =
            records.iter().map(|it| receipt(&it.id, it.start..it.start + it.text.len())).collect();
        self.confirm(&receipts).unwrap();
        records
    }

    fn reconcile(&mut self, logged: &[Receipt]) -> Reconciled {
        let session = self.id.clone();
        self.exchange(Reconcile { session }, &serde_json::to_vec(logged).unwrap()).unwrap().0
    }

    fn look_at(&mut self, message: &str) -> Result<Record, Refusal> {
        let viewer = self.viewer();
        self.call(ReadMail {
            viewer,
            message: message.into(),
            start: 0,
            text_bytes: usize::MAX,
            offer: false,
        })
    }

    fn delivery(&mut self, message: &str) -> Delivery {
        self.look_at(message).unwrap().delivery
    }

    fn stand(&mut self, act: Option<PersonAct>) {
        let (session, home) = (self.id.clone(), Some("home".into()));
        self.call(Standing { session, access: Access::Workspace, home, used: true, act }).unwrap();
    }
}
