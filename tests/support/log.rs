//! For a test's log that wraps another. Several crates' tests include this file.

/// Passes the required methods of `Log` on to the first field.
macro_rules! forward_required_methods {
    () => {
        fn end(&self) -> benchfold_core::Position {
            self.0.end()
        }

        fn append(&mut self, records: &[Vec<u8>]) -> Result<(), benchfold_core::LogError> {
            self.0.append(records)
        }

        fn scan(&self, from: benchfold_core::Position) -> benchfold_core::Scan<'_> {
            self.0.scan(from)
        }
    };
}

pub(crate) use forward_required_methods;
