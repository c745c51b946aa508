use shoal_tests::system::NO_SPACE;
use shoal_tests::{World, refused};
use shoal_wire::Code;
use shoal_wire::failpoints::Action;
use shoal_wire::mail::{Asleep, Delivery, Fate, Handle, Handling, MailWaiting, Send};

use super::{Mailer, texts};

#[test]
fn a_key_belongs_to_its_sender_and_makes_one_message_for_good() {
    let mut world = World::started();
    let [mut a, _b, mut c] = ["a", "b", "c"].map(|id| world.agent(id));
    let letter = Send { key: "k".into(), ..a.letter("b", "hello") };
    let first = a.call(letter.clone()).unwrap().remove(0);
    let other = Send { key: "k".into(), ..c.letter("b", "hello") };
    assert_ne!(c.call(other).unwrap()[0].message, first.message);

    world.kill();
    world.start();
    let [mut a, mut b] = ["a", "b"].map(|id| world.agent(id));
    let again = a.call(letter.clone()).unwrap().remove(0);
    assert_eq!((again.message, again.fate), (first.message, Fate::Repeated));
    refused(a.call(Send { text: "other".into(), ..letter.clone() }), Code::IdempotencyConflict);
    let elsewhere = Send { key: "k".into(), ..a.letter("c", "hello") };
    refused(a.call(elsewhere), Code::IdempotencyConflict);
    assert!(b.push::<MailWaiting>().record.is_none(), "a session that attaches hears of its queue");
    assert_eq!(texts(&b.admit()), ["hello", "hello"]);
}

#[test]
fn mail_from_many_at_once_comes_in_the_order_accepted_and_in_whole_characters() {
    let world = World::started();
    let mut b = world.agent("b");
    let mut senders: Vec<_> = (0..4).map(|number| world.agent(&format!("s{number}"))).collect();
    let mut pending = Vec::new();
    for round in 0..10 {
        for (number, sender) in senders.iter_mut().enumerate() {
            let text = format!("🐟文é {number} {round}");
            let letter = sender.letter("b", &text);
            pending.push((number, sender.send(letter, &[]), text));
        }
    }
    let mut accepted: Vec<_> = (pending.into_iter())
        .map(|(number, sent, text)| (senders[number].receive(sent).unwrap().0.remove(0).message, text))
        .collect();
    accepted.sort_by_key(|(id, _)| (id.len(), id.clone()));

    let mut joined = String::new();
    while let [part, ..] = &b.fetch(5)[..] {
        joined += &part.text;
        b.confirm(&[super::receipt(&part.id, part.start..part.start + part.text.len())]).unwrap();
    }
    assert_eq!(joined, accepted.into_iter().map(|(_, text)| text).collect::<String>());
}

#[test]
fn a_full_mailbox_or_disk_refuses_the_send_and_keeps_older_mail() {
    let world = World::configured("mailbox_limit_bytes = 10");
    let [mut a, mut b] = ["a", "b"].map(|id| world.agent(id));
    a.mail("b", "older");
    let large = a.letter("b", "too large");
    refused(a.call(large.clone()), Code::MailboxFull);
    let small = a.letter("b", "small");
    world.arm("store.commit", Action::Fail(NO_SPACE));
    refused(a.call(small.clone()), Code::StorageError);
    world.disarm("store.commit");

    a.call(small.clone()).unwrap();
    a.call(small).unwrap();
    assert_eq!(texts(&b.admit()), ["older", "small"]);
    a.call(large).unwrap();
    assert_eq!(texts(&b.admit()), ["too large"]);
}

#[test]
fn a_broadcast_reaches_each_live_peer_once_and_wakes_none() {
    let world = World::started();
    let [mut a, mut b, mut c, mut gone] = ["a", "b", "c", "gone"].map(|id| world.agent(id));
    let mut stranger = world.agent_in("stranger", &world.directory("elsewhere"));
    for agent in [&mut a, &mut b, &mut c, &mut gone, &mut stranger] {
        agent.stand(None);
    }
    gone.hang_up();
    let letter = a.letter("*", "to all");
    let sent: Vec<_> = a.call(letter).unwrap().into_iter().map(|sent| (sent.to, sent.fate)).collect();
    assert_eq!(sent, ["b", "c"].map(|id| (id.to_owned(), Fate::Asleep(Asleep::Unasked))));
    assert!(!b.push::<MailWaiting>().wakes);
    assert_eq!([a, b, c, stranger].map(|mut agent| agent.admit().len()), [0, 1, 1, 0]);
}

#[test]
fn only_the_recipient_handles_a_message_and_only_forwards() {
    let world = World::started();
    let [mut a, mut b, mut c] = ["a", "b", "c"].map(|id| world.agent(id));
    let id = a.mail("b", "please");
    let handle = |session: &str, handling, resolution: Option<&str>| Handle {
        session: session.into(),
        message: id.clone(),
        handling,
        resolution: resolution.map(Into::into),
    };
    b.admit();
    let reply = Send { in_reply_to: Some(id.clone()), ..b.letter("a", "soon") };
    b.call(reply).unwrap();
    assert_eq!(a.look_at(&id).unwrap().handling, Handling::Pending);

    refused(a.call(handle("a", Handling::Acknowledged, None)), Code::PermissionRequired);
    let unknown = refused(c.look_at("m999-0000"), Code::SessionNotFound);
    assert_eq!(c.call(handle("c", Handling::Acknowledged, None)).unwrap_err(), unknown);
    assert_eq!(c.look_at(&id).unwrap_err(), unknown);
    let butting_in = Send { in_reply_to: Some(id.clone()), ..c.letter("a", "me too") };
    refused(c.call(butting_in), Code::SessionNotFound);
    refused(b.call(handle("b", Handling::Resolved, None)), Code::InvalidArgument);

    for (handling, resolution) in [
        (Handling::Resolved, Some("done")),
        (Handling::Acknowledged, None),
        (Handling::Resolved, Some("other")),
    ] {
        let record = b.call(handle("b", handling, resolution)).unwrap();
        assert_eq!((record.handling, record.resolution.as_deref()), (Handling::Resolved, Some("done")));
        assert_eq!(record.delivery, Delivery::Delivered);
    }
}
