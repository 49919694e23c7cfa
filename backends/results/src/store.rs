//! Opens a store, and runs transactions on it.

use benchfold_events::Time;

use crate::database::Database;
use crate::error::{Result, StoreError};
use crate::git::WorkingCopy;
use crate::location::Location;
use crate::reader::Reader;
use crate::schema;
use crate::writer::Writer;

/// An open results store. Any number of processes may have the same one open.
pub struct Store {
    database: Database,
    location: Location,
    /// Of a store in git. It is dropped after the database, whose file it holds.
    copy: Option<WorkingCopy>,
}

impl Store {
    /// Opens the store, and creates it if need be. Someone else's file, and a store with a newer
    /// schema, are refused untouched.
    pub fn create(location: &Location) -> Result<Self> {
        if let Location::File(path) = location
            && let Some(folder) = path.parent().filter(|it| !it.as_os_str().is_empty())
            && let Err(error) = folder.metadata()
        {
            return Err(location.blame(StoreError::unusable(format_args!("its folder: {error}"))));
        }
        Self::connect(location, true)
    }

    /// Like [`Self::create`], but a missing file is an error, and an empty database stays empty.
    pub fn open(location: &Location) -> Result<Self> {
        if let Location::File(path) = location
            && path.try_exists().is_ok_and(|exists| !exists)
        {
            return Err(missing(location));
        }
        Self::connect(location, false)
    }

    /// Like [`Self::open`], but of several servers it takes one that can be written to.
    pub fn open_to_write(location: &Location) -> Result<Self> {
        match location {
            Location::Postgres(url) => Self::open(&Location::Postgres(Box::new(url.for_writing()))),
            file => Self::open(file),
        }
    }

    fn connect(location: &Location, may_create: bool) -> Result<Self> {
        let open = || {
            let mut copy = None;
            let mut database = match location {
                Location::Git(remote) => match copy.insert(WorkingCopy::fetch(remote)?) {
                    it if it.is_new() && !may_create => return Err(missing(location)),
                    it => Database::sqlite(&it.file())?,
                },
                Location::File(path) => Database::sqlite(path)?,
                Location::Postgres(url) if may_create => Database::postgres(&url.for_writing())?,
                Location::Postgres(url) => Database::postgres(url)?,
            };
            if !may_create && schema::version(&database)? == 0 {
                database = Database::Sqlite(rusqlite::Connection::open_in_memory()?);
            }
            schema::migrate(&database)?;
            Ok(Self {
                database,
                location: location.clone(),
                copy,
            })
        };
        open().map_err(|error| location.blame(error))
    }

    /// Runs `work` on the store as it is at one moment. It waits for no writer.
    pub fn read<T>(&mut self, work: impl FnOnce(&Reader) -> Result<T>) -> Result<T> {
        let begin = match self.database.is_sqlite() {
            true => "BEGIN",
            false => "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
        };
        self.transaction(begin, |database| work(&Reader { database }))
    }

    /// Runs `work`, raises the alerts that follow from it, and stores all of that or nothing.
    pub fn write<T>(
        &mut self,
        now: Time,
        work: impl FnOnce(&mut Writer) -> Result<T>,
    ) -> Result<T> {
        // A writer that freezes must not hold up the others for ever.
        let begin = match self.database.is_sqlite() {
            true => "BEGIN IMMEDIATE",
            false => {
                "BEGIN ISOLATION LEVEL READ COMMITTED;
                SET LOCAL idle_in_transaction_session_timeout = '60s'"
            }
        };
        let result = self.transaction(begin, |database| {
            let take_turn = "UPDATE benchfold_store SET revision = revision + 1 RETURNING version";
            schema::check(database.value(take_turn, &[])?)?;
            let mut writer = Writer::new(database, now);
            let result = work(&mut writer)?;
            writer.finish()?;
            Ok(result)
        })?;
        if let Some(copy) = &mut self.copy {
            let whole = self.database.script("PRAGMA wal_checkpoint(TRUNCATE)");
            (whole.and_then(|()| copy.push())).map_err(|error| self.location.blame(error))?;
        }
        Ok(result)
    }

    fn transaction<T>(&self, begin: &str, work: impl FnOnce(&Database) -> Result<T>) -> Result<T> {
        let database = &self.database;
        let result = database.script(begin).and_then(|()| work(database));
        let result = result.and_then(|it| database.script("COMMIT").map(|()| it));
        if result.is_err() {
            // If this fails too, the connection is lost, and the transaction with it.
            database.script("ROLLBACK").ok();
        }
        result.map_err(|error| self.location.blame(error))
    }
}

fn missing(location: &Location) -> StoreError {
    StoreError::BadInput(format!(
        "there is no store {location}; name another with --store, or create it with `ci`, `run --store` or `history add`"
    ))
}
