//! Lets threads that finish their work in any order hand it in, in order.

use std::sync::{Condvar, Mutex};

use crate::sync::lock;

pub struct Turns<T> {
    state: Mutex<State<T>>,
    changed: Condvar,
}

struct State<T> {
    /// The number whose turn it is; `None` once one has been given up, after which no turn comes.
    next: Option<u64>,
    shared: T,
}

/// One thread's place in line. Dropping it unused, as a panic does, sends everyone who waits home.
pub struct Ticket<'a, T> {
    turns: &'a Turns<T>,
    number: u64,
    is_used: bool,
}

impl<T> Turns<T> {
    pub fn new(shared: T) -> Self {
        Self { state: Mutex::new(State { next: Some(0), shared }), changed: Condvar::new() }
    }

    /// Each number from 0 on must be given out once.
    pub fn ticket(&self, number: u64) -> Ticket<'_, T> {
        Ticket { turns: self, number, is_used: false }
    }
}

impl<T> Ticket<'_, T> {
    /// Whether `take_turn` would not have to wait.
    pub fn is_due(&self) -> bool {
        self.turns.state.try_lock().is_ok_and(|state| state.next.is_none_or(|next| next == self.number))
    }

    /// Waits for the ticket's turn, and takes it. `None` means that an earlier turn failed; a failure here ends the rest.
    pub fn take_turn<E>(mut self, action: impl FnOnce(&mut T) -> Result<(), E>) -> Option<Result<(), E>> {
        let is_early = |state: &mut State<T>| state.next.is_some_and(|next| next != self.number);
        let mut state = self.turns.changed.wait_while(self.turns.state.lock().ok()?, is_early).ok()?;
        state.next?;
        let result = action(&mut state.shared);
        state.next = result.is_ok().then_some(self.number + 1);
        self.is_used = true;
        Some(result)
    }
}

impl<T> Drop for Ticket<'_, T> {
    fn drop(&mut self) {
        if !self.is_used {
            lock(&self.turns.state).next = None;
        }
        self.turns.changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_before_or_during_a_turn_leaves_nobody_waiting() {
        for panics_in_turn in [false, true] {
            let turns = Turns::new(());
            let (first, second) = (turns.ticket(0), turns.ticket(1));
            std::thread::scope(|scope| {
                let waiting = scope.spawn(|| second.take_turn(|()| Ok::<_, ()>(())));
                let panicking = scope.spawn(move || {
                    assert!(panics_in_turn, "before its turn");
                    first.take_turn::<()>(|()| panic!("during its turn"))
                });
                assert!(panicking.join().is_err());
                assert_eq!(waiting.join().unwrap(), None);
            });
        }
    }
}
