// Tpetra on exported workloads: tpetra FOLDER WORKLOAD...

#include <Tpetra_Core.hpp>
#include <Tpetra_FECrsGraph.hpp>
#include <Tpetra_FECrsMatrix.hpp>
#include <Tpetra_Vector.hpp>
#include <cmath>
#include <numeric>

#include "driver.hpp"

using Teuchos::RCP;
using Teuchos::rcp;
using Map = Tpetra::Map<>;
using Local = Map::local_ordinal_type;
using Global = Map::global_ordinal_type;
using Graph = Tpetra::FECrsGraph<>;
using Matrix = Tpetra::FECrsMatrix<double>;
using Vector = Tpetra::Vector<double>;

class Benchmark {
  public:
    // The maps and the row capacity, which an application has to work out, are given to Tpetra outside the timing.
    explicit Benchmark(const Workload& workload)
        : workload(workload), unknowns(workload.unknowns.begin(), workload.unknowns.end()) {
        const auto comm = Tpetra::getDefaultComm();
        owned = rcp(new Map(workload.header.global_rows, workload.header.rows, 0, comm));
        const auto unknown_count = Teuchos::OrdinalTraits<Tpetra::global_size_t>::invalid();
        owned_and_shared = owned;
        if (ranks() > 1) owned_and_shared = rcp(new Map(unknown_count, owned_then_shared_rows(), 0, comm));
        for (size_t row = 0; row < workload.header.rows; ++row) {
            longest_row = std::max<uint64_t>(longest_row, workload.owned_columns[row] + workload.ghost_columns[row]);
        }
        MPI_Allreduce(MPI_IN_PLACE, &longest_row, 1, MPI_UINT64_T, MPI_MAX, MPI_COMM_WORLD);
    }

    void run() {
        RCP<Graph> graph;
        const double setup_ms = median_ms([&] { graph.reset(); }, [&] { graph = build_graph(); });

        Matrix matrix(graph);
        Vector x(owned), y(owned);
        for (Local row = 0; row < Local(workload.header.rows); ++row) {
            x.replaceLocalValue(row, probe(workload.header.first_row + row));
        }
        const auto check = [&] {
            matrix.apply(x, y);
            workload.check(y.getData().getRawPtr());
        };

        const double global_ms = median_ms([&] { fill_by_global_ordinals(matrix); });
        check();
        workload.report("setup", "tpetra", "FECrsGraph", setup_ms);
        workload.report("rows-global", "tpetra", "sumIntoGlobalValues", global_ms);

        localize(matrix);
        double local_ms = INFINITY;
        for (const bool is_sorted : {false, true}) {  // selects the search; neither wins on every workload
            local_ms = std::min(local_ms, median_ms([&] { fill_by_local_ordinals(matrix, is_sorted); }));
            check();
        }
        workload.report("rows-local", "tpetra", "the local matrix's sumIntoValues", local_ms);
        workload.report("refill", "tpetra", "the faster of the two sum-into calls", std::min(local_ms, global_ms));

        y.putScalar(0);
        const double spmv_ms = median_ms([&] { matrix.apply(x, y); });
        workload.check(y.getData().getRawPtr());
        workload.report("spmv", "tpetra", "apply", spmv_ms);
    }

  private:
    std::vector<Global> owned_then_shared_rows() const {
        std::vector<Global> rows(workload.header.rows);
        std::iota(rows.begin(), rows.end(), workload.header.first_row);
        std::copy_if(unknowns.begin(), unknowns.end(), std::back_inserter(rows),
                     [&](Global id) { return !owned->isNodeGlobalElement(id); });
        const auto shared = rows.begin() + workload.header.rows;
        std::sort(shared, rows.end());
        rows.erase(std::unique(shared, rows.end()), rows.end());
        return rows;
    }

    RCP<Graph> build_graph() const {
        const auto graph = rcp(new Graph(owned, owned_and_shared, longest_row));
        graph->beginAssembly();
        workload.for_each_cell([&](size_t first, size_t n, size_t) {
            for (size_t i = first; i < first + n; ++i) graph->insertGlobalIndices(unknowns[i], n, &unknowns[first]);
        });
        graph->endAssembly();
        return graph;
    }

    // An application would keep these, so they are not timed.
    void localize(Matrix& matrix) {
        matrix.beginAssembly();
        const auto row_map = matrix.getRowMap(), column_map = matrix.getColMap();
        for (const Global id : unknowns) {
            local_rows.push_back(row_map->getLocalElement(id));
            local_columns.push_back(column_map->getLocalElement(id));
        }
        matrix.endAssembly();
    }

    void fill_by_global_ordinals(Matrix& matrix) const {
        matrix.beginAssembly();
        matrix.setAllToScalar(0);
        workload.for_each_cell([&](size_t first, size_t n, size_t first_value) {
            for (size_t i = first; i < first + n; ++i) {
                matrix.sumIntoGlobalValues(unknowns[i], n, &workload.cell_matrices[first_value + (i - first) * n], &unknowns[first], false);
            }
        });
        matrix.endAssembly();
    }

    void fill_by_local_ordinals(Matrix& matrix, bool is_sorted) const {
        matrix.beginAssembly();
        matrix.setAllToScalar(0);
        {
            const auto local = matrix.getLocalMatrixHost();
            workload.for_each_cell([&](size_t first, size_t n, size_t first_value) {
                for (size_t i = first; i < first + n; ++i) {
                    local.sumIntoValues(local_rows[i], &local_columns[first], n, &workload.cell_matrices[first_value + (i - first) * n],
                                        is_sorted);
                }
            });
        }
        matrix.endAssembly();
    }

    const Workload& workload;
    const std::vector<Global> unknowns;
    std::vector<Local> local_rows, local_columns;
    RCP<const Map> owned, owned_and_shared;
    uint64_t longest_row = 0;
};

int main(int argc, char** argv) {
    const Tpetra::ScopeGuard tpetra(&argc, &argv);
    for (int i = 2; i < argc; ++i) Benchmark(Workload(argv[1], argv[i])).run();
}
