//! What `mpirun` and its kin tell a process through its environment.

use std::env;

use crate::error::{Result, error};

/// Set to 1, it makes every process of a launch a job of its own.
const INDEPENDENT: &str = "SPARSEMBLE_INDEPENDENT";

/// Each launcher's variables, in the order of the fields of [`Launch`]; empty where it has none.
/// Slurm comes last, because the others use it to start their daemons, whose variables leak through.
const LAUNCHERS: [[&str; 4]; 7] = [
    [
        "OMPI_COMM_WORLD_RANK",
        "OMPI_COMM_WORLD_SIZE",
        "OMPI_COMM_WORLD_LOCAL_RANK",
        "OMPI_COMM_WORLD_LOCAL_SIZE",
    ],
    [
        "MV2_COMM_WORLD_RANK",
        "MV2_COMM_WORLD_SIZE",
        "MV2_COMM_WORLD_LOCAL_RANK",
        "MV2_COMM_WORLD_LOCAL_SIZE",
    ],
    ["PALS_RANKID", "", "PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE"],
    // The Hydra launcher of MPICH and Intel MPI, without and with `-pmi-port`.
    ["PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"],
    ["PMI_ID", "", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"],
    ["", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", ""],
    ["PMIX_RANK", "", "", ""],
];

/// This process's place among those that were started together, as far as the launcher tells.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Launch {
    rank: Option<usize>,
    size: Option<usize>,
    pub rank_on_node: Option<usize>,
    pub ranks_on_node: Option<usize>,
}

impl Launch {
    pub fn of_this_process() -> Self {
        Self::read(|name| env::var(name).ok())
    }

    fn read(variable: impl Fn(&str) -> Option<String>) -> Self {
        let number = |name: &str| variable(name)?.parse::<usize>().ok();
        let mut launchers = LAUNCHERS.iter().map(|names| names.map(number));
        let Some([rank, size, rank_on_node, ranks_on_node]) =
            launchers.find(|[rank, size, ..]| rank.or(*size).is_some())
        else {
            return Self::default();
        };
        // `srun` may set the variables of PMI for the job, but only its own for the node.
        let slurm_tasks = || {
            let tasks = variable("SLURM_STEP_TASKS_PER_NODE")?;
            tasks_on_node(&tasks, number("SLURM_NODEID")?)
        };
        Self {
            rank,
            size,
            rank_on_node: rank_on_node.or_else(|| number("SLURM_LOCALID")),
            ranks_on_node: ranks_on_node.or_else(slurm_tasks),
        }
    }

    /// The fewest processes that the launch can have.
    fn least_size(&self) -> usize {
        let by_rank = self.rank.map_or(1, |rank| rank.saturating_add(1));
        self.size.unwrap_or(by_rank.max(self.ranks_on_node.unwrap_or(1)))
    }
}

/// Reads Slurm's list of task counts, in which `2(x3),1` stands for 2, 2, 2, 1.
fn tasks_on_node(list: &str, mut node: usize) -> Option<usize> {
    for item in list.split(',') {
        let (tasks, nodes) = item.trim_end_matches(')').split_once("(x").unwrap_or((item, "1"));
        match node.checked_sub(nodes.parse().ok()?) {
            Some(later) => node = later,
            None => return tasks.parse().ok(),
        }
    }
    None
}

/// Whether the user has said that the processes of this launch are separate jobs.
pub(super) fn is_task_farm() -> bool {
    env::var_os(INDEPENDENT).is_some_and(|value| !value.is_empty() && value != "0")
}

/// For a process that finds no other rank. If a launcher started several, each would solve the
/// whole problem and write the same files.
pub(super) fn refuse_unrelated_copies(cure: &str) -> Result<()> {
    let launch = Launch::of_this_process();
    let ranks = match (launch.least_size(), launch.size) {
        (..2, _) => return Ok(()),
        (_, Some(size)) => size.to_string(),
        (_, None) => "several".to_owned(),
    };
    Err(error!(
        Comm,
        "started as one of {ranks} ranks, but cannot reach the others; {cure}. \
         If each process is meant to be a job of its own, set {INDEPENDENT}=1"
    ))
}

#[cfg(test)]
mod tests {
    use super::Launch;

    fn read(environment: &str) -> Launch {
        let pairs = || environment.split(' ').filter_map(|pair| pair.split_once('='));
        Launch::read(|name| pairs().find(|pair| pair.0 == name).map(|pair| pair.1.to_owned()))
    }

    #[test]
    fn the_innermost_launcher_gives_the_size() {
        for (environment, size) in [
            ("", 1),
            ("PMI_ID=0 MPI_LOCALNRANKS=4", 4),
            ("PMI_ID=2 MPI_LOCALNRANKS=1", 3),
            ("PALS_RANKID=0 PALS_LOCAL_SIZE=2", 2),
            ("SLURM_STEP_NUM_TASKS=4", 4),
            ("SLURM_STEP_NUM_TASKS=4 OMPI_COMM_WORLD_SIZE=1", 1),
            // A batch script is one process, however many tasks it has asked for.
            ("SLURM_NTASKS=4 SLURM_PROCID=0 SLURM_LOCALID=0", 1),
        ] {
            assert_eq!(read(environment).least_size(), size, "{environment}");
        }
    }

    #[test]
    fn slurm_lists_the_tasks_of_each_node() {
        let step = "PMI_SIZE=12 SLURM_LOCALID=1 SLURM_STEP_TASKS_PER_NODE=3(x2),4,2";
        let launches = [0, 1, 2, 3, 4].map(|node| read(&format!("{step} SLURM_NODEID={node}")));
        let tasks = launches.map(|launch| launch.ranks_on_node);
        assert_eq!(tasks, [Some(3), Some(3), Some(4), Some(2), None]);
        assert_eq!(launches[0].rank_on_node, Some(1));
    }
}
