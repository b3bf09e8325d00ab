//! Constraints, and patterns that change.

mod against_dense;
mod changing_pattern;
mod costs;
mod dirichlet;
mod problem;
mod repeats;
mod statements;

use crate::harness::{Case, Suite, named};
use crate::model::all_scalars;

pub fn register(suite: &mut Suite) {
    use against_dense::*;
    use changing_pattern::*;
    use dirichlet::*;
    use repeats::*;
    use statements::*;

    let generic: &[(_, Case)] = all_scalars![
        one_elimination_lifts_many_values,
        blocks_lose_rows_or_columns,
        zeroed_rows_get_their_diagonal,
        a_missing_diagonal_changes_nothing,
        a_square_system_matches_the_dense_one,
        a_block_matches_the_dense_one,
        the_bits_are_those_of_one_host_rank,
        a_hermitian_matrix_stays_so_to_the_bit,
    ];
    let plain: &[(_, Case)] = named![
        a_plan_from_several_threads_has_the_same_bits,
        fixed_values_condense_as_they_are_eliminated,
        a_periodic_corner_may_be_stated_in_any_way,
        conflicts_name_their_unknown,
        cycles_name_their_unknowns,
        misuse_is_an_error,
        eliminating_and_lifting_twice_is_right,
        sets_may_be_eliminated_in_turn,
        condensing_twice_is_right,
        a_changed_matrix_is_refused_until_it_is_refilled,
        a_lifted_right_hand_side_is_refused,
        constraints_that_meet_must_be_applied_together,
        new_assemblers_keep_the_old_maps,
        stock_forms_fill_a_larger_graph,
    ];
    suite.cases("constraints", &[generic, plain].concat());
    costs::register(suite);
}
