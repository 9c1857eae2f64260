//! Uses a second core where that pays.

use crate::model::Run;

/// A run with fewer attempts than this is done before another thread could be woken.
const WORTH_A_THREAD: usize = 50_000;

/// Does two jobs on a run, at the same time if it is large.
pub fn side_by_side<A: Send, B: Send>(run: &Run, a: impl FnOnce() -> A + Send, b: impl FnOnce() -> B + Send) -> (A, B) {
    if run.attempts.len() > WORTH_A_THREAD { rayon::join(a, b) } else { (a(), b()) }
}
