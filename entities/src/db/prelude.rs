//! The traits and types that nearly every module of queries needs.

pub(crate) use sea_orm::{
    ActiveModelTrait, ColumnTrait, Condition, EntityTrait, ExprTrait, FromQueryResult, Order,
    QueryFilter, QueryOrder, QuerySelect, QueryTrait, Select, Set,
    sea_query::{Expr, Func, LockBehavior, LockType, OnConflict, Query, UnionType},
};

pub(crate) use super::{
    advisory,
    expr::{self, ColumnExt},
    sql::{Sql, built_once, exists, parsed, sql, texts},
};
