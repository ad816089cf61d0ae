//! Reads lists in pages. The pagination cursor is a row's sequence number, so writes between two
//! pages neither repeat nor hide a row.

use sea_orm::{
    ColumnTrait, ColumnType, DbBackend, EntityTrait, FromQueryResult, IdenStatic, Iterable, Order,
    QueryFilter, QueryOrder, QueryResult, QuerySelect, QueryTrait, Select, sea_query::Expr,
};

use crate::{Db, Error, Result, db::heavy};

/// A page ends early once its rows have this many bytes of JSON.
const MAX_PAGE_BYTES: i64 = 1024 * 1024;

#[derive(Clone, Copy, Debug)]
pub struct PageRequest {
    pub size: u64,
    /// The pagination cursor, which is the previous page's `next`.
    pub after: Option<i64>,
}

#[derive(Debug)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// The pagination cursor of the next page, or `None` on the last page.
    pub next: Option<i64>,
    /// About how many bytes of JSON the page's rows have.
    bytes: i64,
}

impl<T> Page<T> {
    /// Makes a page of a list that is already in memory.
    pub fn new(items: Vec<T>, next: Option<i64>) -> Self {
        Self {
            items,
            next,
            bytes: 0,
        }
    }

    /// Converts each item, off the async threads if the page is heavy.
    pub async fn convert<U, E>(
        self,
        convert: impl FnMut(T) -> Result<U, E> + Send + 'static,
    ) -> Result<Page<U>, E>
    where
        T: Send + 'static,
        U: Send + 'static,
        E: From<Error> + Send + 'static,
    {
        let Self { items, next, bytes } = self;
        let work = async move { items.into_iter().map(convert).collect::<Result<_, E>>() };
        Ok(Page {
            items: heavy::run_if(bytes > heavy::BYTES_THRESHOLD as i64, work).await?,
            next,
            bytes,
        })
    }

    pub fn filter_map<U>(self, map: impl FnMut(T) -> Option<U>) -> Page<U> {
        Page {
            items: self.items.into_iter().filter_map(map).collect(),
            next: self.next,
            bytes: self.bytes,
        }
    }
}

impl PageRequest {
    /// Asks for every row in one page.
    pub const ALL: Self = Self {
        size: u32::MAX as u64,
        after: None,
    };

    /// Runs the query for this page. `seq` must be the entity's column named `seq`.
    pub(crate) async fn fetch<
        E: EntityTrait,
        T: TryFrom<E::Model, Error = Error> + Send + 'static,
    >(
        self,
        db: &impl Db,
        mut query: Select<E>,
        seq: E::Column,
        order: Order,
    ) -> Result<Page<T>> {
        if let Some(after) = self.after {
            query = query.filter(if order == Order::Desc {
                seq.lt(after)
            } else {
                seq.gt(after)
            });
        }
        let direction = if order == Order::Desc { "DESC" } else { "ASC" };
        let max_bytes = if self.size == Self::ALL.size {
            i64::MAX
        } else {
            MAX_PAGE_BYTES
        };
        let query = query
            .expr_as(json_bytes::<E>(), "bytes")
            .order_by(seq, order)
            .limit(self.size + 1);
        let mut select = query.build(DbBackend::Postgres);
        // Postgres measures a value without reading it, so the rows that do not fit cost little.
        select.sql = format!(
            "SELECT * FROM (
                 SELECT *, (sum(bytes) OVER listed)::bigint AS total,
                        lead(seq) OVER listed IS NOT NULL AS has_next
                 FROM ({}) candidates WINDOW listed AS (ORDER BY seq {direction})) measured
             WHERE total - bytes < {max_bytes} ORDER BY seq {direction}",
            select.sql
        );
        let mut rows = db.query_all_raw(select).await?;
        rows.truncate(self.size as usize);
        let Some(last) = rows.last() else {
            return Ok(Page::new(Vec::new(), None));
        };
        let next = last
            .try_get::<bool>("", "has_next")?
            .then_some(last.try_get("", "seq")?);
        let page = Page {
            bytes: last.try_get("", "total")?,
            items: rows,
            next,
        };
        page.convert(|row: QueryResult| T::try_from(E::Model::from_query_result(&row, "")?))
            .await
    }
}

/// Estimates the size of a row's JSON columns. Postgres knows only the stored size of a compressed
/// value. That size counts eight times, because lists of routes shrink to about an eighth.
fn json_bytes<E: EntityTrait>() -> Expr {
    let is_json = |column: &E::Column| {
        matches!(
            column.def().get_column_type(),
            ColumnType::Json | ColumnType::JsonBinary
        )
    };
    let size = |column: E::Column| {
        let name = column.as_str();
        format!(
            r#" + coalesce(pg_column_size("{name}"), 0)
                  * CASE WHEN pg_column_compression("{name}") IS NULL THEN 1 ELSE 8 END"#
        )
    };
    let terms: String = E::Column::iter().filter(is_json).map(size).collect();
    Expr::cust(format!("0{terms}"))
}
