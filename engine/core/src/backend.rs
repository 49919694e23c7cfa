//! The [`Backend`] trait, through which a machine observes and acts on the world.

use crate::{ActionId, Machine, Time};

/// The world that a machine observes and acts on.
///
/// A backend makes no choices and hides no retries. It answers every task exactly once, if only
/// to say that it timed out: the task's key waits for that answer.
pub trait Backend<M: Machine> {
    /// Blocks until there is input or `deadline` has come, and returns all that has arrived.
    /// `None` says that the backend has stopped.
    fn wait(&mut self, deadline: Option<Time>) -> Option<Batch<M>>;

    /// Starts a task, without waiting for it.
    fn dispatch(&mut self, task: Task<M>);
}

/// An action to carry out.
#[derive(Clone, Debug, PartialEq)]
pub struct Task<M: Machine> {
    /// The id that the reply must carry.
    pub id: ActionId,
    /// What to do.
    pub action: M::Action,
}

/// Inputs that are folded together and stored with one sync.
#[derive(Clone, Debug, PartialEq)]
pub struct Batch<M: Machine> {
    /// The backend's clock.
    pub now: Time,
    /// The inputs, in order of arrival. Empty if only time has passed.
    pub inputs: Vec<Input<M>>,
}

/// Something that a backend reports.
#[derive(Clone, Debug, PartialEq)]
pub enum Input<M: Machine> {
    /// An observation.
    Event(M::Event),
    /// The answer to a task.
    Reply(ActionId, M::Outcome),
}
