//! A token costs no allocation, from the socket to its recorded gap.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use crate::scripted::{DONE, HEAD, ask_once, chunk, replay};

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[allow(unsafe_code)]
// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[test]
fn ten_thousand_events_take_few_allocations() {
    let event = r#"data: {"id":"1","choices":[{"delta":{"content":"\n\"a"},"logprobs":{"a":[[1]]}}],"usage":{"completion_tokens":2}}"#;
    let events = chunk(&format!("{event}\n\n")).repeat(10_000);
    let server = replay([HEAD, &events, &chunk(DONE), &chunk("")].concat());
    let before = ALLOCATIONS.get();
    let (reply, result) = ask_once(server);
    let allocations = ALLOCATIONS.get() - before;
    assert_eq!((result, reply.events()), (Ok(()), 10_000));
    assert!((1..500).contains(&allocations), "{allocations}");
}
