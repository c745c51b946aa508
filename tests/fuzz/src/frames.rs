//! The frame decoder, and the headers that either end parses from a frame.

use serde_json::value::RawValue;
use shoal_wire::delegation::{client, host, person};
use shoal_wire::frame::{Decoder, Frame, Oversized, PREFIX_BYTES};
use shoal_wire::{Call, ClientHeader, Splice, WriterHeader};
use shoal_wire::{claims, feed, files, grants, handshake, history, mail, peers, play, recovery, sessions};

/// Low enough for an input to pass it.
const FRAME_BYTES_MAX: usize = 1000;

/// The input is taken both as a stream of frames and as one header.
pub fn frames(input: &[u8]) {
    let (frames, oversized) = decode(input, input.len().max(1));
    for chunk_bytes in [1, 7, 1 + usize::from(input.last().copied().unwrap_or(0))] {
        let (cut, verdict) = decode(input, chunk_bytes);
        assert_eq!((&cut, &verdict), (&frames, &oversized), "where the stream is cut must not matter");
    }
    let mut rest = input;
    for Frame { header, tail } in &frames {
        assert!(header.len() + tail.len() <= FRAME_BYTES_MAX);
        let prefix = [header.len(), tail.len()].map(|length| (length as u32).to_le_bytes()).concat();
        rest =
            rest.strip_prefix(&[prefix.as_slice(), header, tail].concat()[..]).expect("it is what was sent");
        parse(header, tail);
    }
    assert!(
        oversized.is_some() || rest.len() < PREFIX_BYTES + FRAME_BYTES_MAX,
        "a whole frame was held back"
    );
    parse(input, b"tail");
}

fn decode(stream: &[u8], chunk_bytes: usize) -> (Vec<Frame>, Option<Oversized>) {
    let (mut decoder, mut frames) = (Decoder::default(), Vec::new());
    for chunk in stream.chunks(chunk_bytes) {
        decoder.feed(chunk);
        while let Some(frame) = decoder.next_frame(FRAME_BYTES_MAX).transpose() {
            match frame {
                Ok(frame) => frames.push(frame),
                Err(oversized) => return (frames, Some(oversized)),
            }
        }
    }
    (frames, None)
}

fn parse(header: &[u8], tail: &[u8]) {
    let _ = serde_json::from_slice::<WriterHeader<Box<RawValue>>>(header);
    let Ok(call) = serde_json::from_slice::<ClientHeader<Box<RawValue>>>(header) else { return };
    macro_rules! parse_as {
        ($($module:ident: $($call:ident)+;)+) => { $($(parse_body::<$module::$call>(&call);)+)+ };
    }
    parse_as! {
        claims: Claim Release BreakClaim;
        client: StartTask SendInput AnswerPrompt;
        feed: TakeSnapshot Follow;
        files: Remove Rename Inspect Settle;
        grants: CreateGrant;
        handshake: Hello Prove;
        history: Log ReadChange;
        host: HostInfo ReportTask Respond;
        mail: Send Fetch Confirm ListMail ReadMail Handle;
        peers: ListPeers Lookup Standing;
        person: SaveClient Intervene;
        play: Survey;
        recovery: Decide;
        sessions: Attach Report;
    }
    if let Some(files::Publish { splices, .. }) = parse_body(&call) {
        let old = b"the old content";
        let Some(pieces) = Splice::pieces(&splices, old, tail) else { return };
        let removed: usize = splices.iter().map(|splice| splice.removed).sum();
        assert_eq!(pieces.concat().len(), old.len() - removed + tail.len());
    }
}

/// A body that parses must mean the same once it has been written again, as the journal does.
fn parse_body<C: Call>(call: &ClientHeader<Box<RawValue>>) -> Option<C> {
    let body: C = (call.method == C::METHOD).then(|| serde_json::from_str(call.body.get()).ok())??;
    let written = serde_json::to_string(&body).unwrap();
    assert_eq!(serde_json::to_string(&serde_json::from_str::<C>(&written).unwrap()).unwrap(), written);
    Some(body)
}
