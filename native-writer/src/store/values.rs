//! Wire types as column values.

use rusqlite::Row;
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ToSql, ValueRef};
use serde::Serialize;
use serde::de::DeserializeOwned;
use shoal_wire::Hash;

/// A value kept as JSON text.
pub struct Json<T>(pub T);

impl<T: Serialize> ToSql for Json<T> {
    fn to_sql(&self, column: Assign) -> rusqlite::Result<()> {
        let text = serde_json::to_string(&self.0);
        text.map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?.into_sql(column)
    }
}

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?).map(Json).map_err(FromSqlError::other)
    }
}

impl<T: DeserializeOwned> Json<T> {
    pub fn at(row: &Row, column: usize) -> rusqlite::Result<T> {
        row.get(column).map(|Json(value)| value)
    }

    pub fn optional_at(row: &Row, column: usize) -> rusqlite::Result<Option<T>> {
        Ok(row.get::<_, Option<Self>>(column)?.map(|Json(value)| value))
    }
}

pub fn hash_at(row: &Row, column: usize) -> rusqlite::Result<Option<Hash>> {
    Ok(row.get::<_, Option<[u8; 32]>>(column)?.map(Hash))
}
