//! Processes that a launcher started together, but that cannot reach each other.

use sparsemble::run;

use crate::harness::{Need, Suite, launch_child_in};

const TASK_FARM: &str = "SPARSEMBLE_INDEPENDENT=1";

pub fn register(suite: &mut Suite) {
    suite.child("count_ranks", || {
        run(|comm| {
            println!("one of {}", comm.size());
            Ok(())
        })
    });
    suite.test("platform::unrelated_copies_are_refused_unless_they_are_meant", &[], || {
        // All that a process sees of such a launcher is variables that its own MPI ignores.
        let cure = if cfg!(feature = "mpi") { "built with" } else { "--features mpi" };
        for (launcher, ranks) in [
            (["MV2_COMM_WORLD_SIZE=4", "MV2_COMM_WORLD_RANK=0"], "one of 4 ranks"),
            (["SLURM_STEP_NUM_TASKS=4", "SLURM_LOCALID=0"], "one of 4 ranks"),
            (["PMI_ID=0", "MPI_LOCALNRANKS=2"], "one of several ranks"),
            (["PALS_RANKID=1", "PALS_LOCAL_SIZE=1"], "one of several ranks"),
        ] {
            launch_child_in(&launcher, None, "count_ranks")
                .expect_failure(&[ranks, cure, TASK_FARM]);
            let farm = launch_child_in(&[launcher[0], launcher[1], TASK_FARM], None, "count_ranks");
            assert_eq!(farm.expect_success(), "one of 1\n");
        }
    });
    suite.test("platform::mpirun_can_start_a_task_farm", &[Need::Tool("mpirun")], || {
        let output = launch_child_in(&[TASK_FARM], Some(2), "count_ranks").expect_success();
        assert_eq!(output.matches("one of 1").count(), 2, "{output}");
    });
}
