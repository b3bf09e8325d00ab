//! The assembler.

mod closures;
mod compiling;
mod costs;
mod errors;
mod on_nodes;
mod problem;
mod same_bits;

pub fn register(suite: &mut crate::harness::Suite) {
    closures::register(suite);
    compiling::register(suite);
    costs::register(suite);
    errors::register(suite);
    on_nodes::register(suite);
    same_bits::register(suite);
}
