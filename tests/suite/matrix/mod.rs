//! Graphs and matrices.

mod algebra;
mod embedding;
mod errors;
mod long_rows;
mod products;
mod row_by_row;
mod user_kernels;

pub fn register(suite: &mut crate::harness::Suite) {
    algebra::register(suite);
    embedding::register(suite);
    errors::register(suite);
    long_rows::register(suite);
    products::register(suite);
    row_by_row::register(suite);
    user_kernels::register(suite);
}
