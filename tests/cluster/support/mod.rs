//! What the cluster tests share. Most start from a [`Lab`]: a namespace with its own controller.

pub(crate) mod audit;
pub(crate) mod cluster;
mod lab;
mod manifest;
pub(crate) mod postgres;
mod process;
pub(crate) mod prometheus;
pub(crate) mod proxy;
pub(crate) mod s3;

pub(crate) use lab::Lab;
pub(crate) use manifest::{BUSYBOX, Object, With};
pub(crate) use process::{Process, benchfold, get, get_as, poll, run};
