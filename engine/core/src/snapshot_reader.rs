//! Reads a stored snapshot without holding it whole.

use std::io::{self, Cursor, Read};

use crate::Stored;

/// The pieces of a stored snapshot as one stream.
pub(crate) struct SnapshotReader<'a> {
    pieces: Stored<'a>,
    piece: Cursor<Vec<u8>>,
    pub(crate) bytes_read: u64,
}

impl<'a> SnapshotReader<'a> {
    pub(crate) fn new(pieces: Stored<'a>) -> Self {
        Self {
            pieces,
            piece: Cursor::default(),
            bytes_read: 0,
        }
    }
}

impl Read for SnapshotReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.piece.position() == self.piece.get_ref().len() as u64
            && let Some(piece) = self.pieces.next()
        {
            self.piece = Cursor::new(piece.map_err(io::Error::other)?);
            self.bytes_read += self.piece.get_ref().len() as u64;
        }
        self.piece.read(buffer)
    }
}
