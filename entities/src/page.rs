//! Paging by a row's sequence number, so that writes between two pages neither repeat nor hide a row.

use sea_orm::{ColumnTrait, EntityTrait, ModelTrait, Order, QueryFilter, QueryOrder, QuerySelect, Select, Value};

use crate::{Db, Error, Result};

#[derive(Clone, Copy, Debug)]
pub struct PageRequest {
    pub size: u64,
    /// The `next` of the page before.
    pub after: Option<i64>,
}

#[derive(Debug)]
pub struct Page<T> {
    pub items: Vec<T>,
    pub next: Option<i64>,
}

impl<T> Page<T> {
    pub fn try_map<U, E>(self, map: impl FnMut(T) -> Result<U, E>) -> Result<Page<U>, E> {
        Ok(Page { items: self.items.into_iter().map(map).collect::<Result<_, E>>()?, next: self.next })
    }

    pub fn filter_map<U>(self, map: impl FnMut(T) -> Option<U>) -> Page<U> {
        Page { items: self.items.into_iter().filter_map(map).collect(), next: self.next }
    }
}

impl PageRequest {
    /// One page with every row.
    pub const ALL: Self = Self { size: u32::MAX as u64, after: None };

    pub(crate) async fn fetch<E: EntityTrait, T: TryFrom<E::Model, Error = Error>>(
        self,
        db: &impl Db,
        mut query: Select<E>,
        seq: E::Column,
        order: Order,
    ) -> Result<Page<T>> {
        if let Some(after) = self.after {
            query = query.filter(if order == Order::Desc { seq.lt(after) } else { seq.gt(after) });
        }
        let mut rows = query.order_by(seq, order).limit(self.size + 1).all(db).await?;
        let more = rows.len() as u64 > self.size;
        rows.truncate(self.size as usize);
        let next = match rows.last().map(|row| row.get(seq)) {
            Some(Value::BigInt(last)) if more => last,
            _ => None,
        };
        Ok(Page { items: rows.into_iter().map(T::try_from).collect::<Result<_>>()?, next })
    }
}
